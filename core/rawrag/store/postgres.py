"""What is particular to PostgreSQL."""

from typing import Any

from sqlalchemy import Connection, Table, create_engine, make_url
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import ArgumentError

from rawrag.errors import InputError, MissingExtraError
from rawrag.store.database import WRITE_WAIT_SECONDS, Database

# A store that is down raises, and soon. The URL's own settings go first.
_TIME_OUTS = {"connect_timeout": "10", "tcp_user_timeout": "30000", "keepalives_idle": "10", "keepalives_interval": "5"}
# A user who is new to the statistics is taken to have one row, and then reading all of theirs and sorting looks as
# cheap as the right index. With sorting discouraged, a query's ORDER BY names its index. The high cost that this
# gives to a sort that is needed must not start the compiler.
_PLANNING = "SET LOCAL enable_sort = off; SET LOCAL jit = off"
_SCHEMA_LOCK = int.from_bytes(b"rawrag")


class Postgres(Database):
    """Keeps no state in the session, so it works through PgBouncer in transaction mode."""

    begin_snapshot = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_PLANNING}"

    def __init__(self, address: str) -> None:
        try:
            url = make_url(address)
        except (ArgumentError, ValueError):
            url = None
        if not url or "@" in f"{url.host}{url.database}":  # the rest of a password, which errors would show
            raise InputError(
                "The store's URL is malformed. Write postgresql://user:password@host:5432/name, "
                "with any @ in the password as %40."
            )
        try:
            engine = create_engine(
                url.set(drivername="postgresql+psycopg", query=_TIME_OUTS | dict(url.query)),
                connect_args={"prepare_threshold": None, "client_encoding": "utf8"},
                pool_size=8,
                max_overflow=8,
                pool_pre_ping=True,
                pool_use_lifo=True,
                isolation_level="AUTOCOMMIT",
                use_native_hstore=False,
                hide_parameters=True,
            )
        except ImportError:
            raise MissingExtraError("postgres", "A PostgreSQL store") from None
        super().__init__(engine, url.set(query={}).render_as_string(hide_password=True))

    def begin_write(self, connection: Connection, durable: bool) -> None:
        begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_PLANNING}; SET LOCAL lock_timeout = '{WRITE_WAIT_SECONDS}s'"
        connection.exec_driver_sql(begin if durable else f"{begin}; SET LOCAL synchronous_commit = off")

    def insert(self, table: Table) -> Any:
        return insert(table)

    def explain(self, error: BaseException) -> str:
        cause = str(error).partition("\n")[0]  # the details that follow may quote a row
        return f"{cause}. Check the server and the URL."

    def prepare(self, connection: Connection, *, new: bool) -> None:
        """Our tables sit beside any others."""

    def lock_schema(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})")
