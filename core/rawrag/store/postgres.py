"""What is particular to PostgreSQL."""

import re
from typing import Any
from urllib.parse import unquote

from sqlalchemy import URL, Connection, Table, create_engine, make_url
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import ArgumentError

from rawrag.errors import InputError, MissingExtraError, StoreError
from rawrag.store.database import WRITE_WAIT_SECONDS, Database
from rawrag.store.statements import driver

# A store that is down raises, and soon. The URL's own settings go first.
_TIME_OUTS = {"connect_timeout": "10", "tcp_user_timeout": "30000", "keepalives_idle": "10", "keepalives_interval": "5"}
# A user who is new to the statistics is taken to have one row, and then reading all of theirs and sorting looks as
# cheap as the right index. With sorting discouraged, a query's ORDER BY names its index. The high cost that this
# gives to a sort that is needed must not start the compiler.
_PLANNING = "SET LOCAL enable_sort = off; SET LOCAL jit = off"
_SCHEMA_LOCK = int.from_bytes(b"rawrag")
_AROUND_THE_HOSTS = re.compile(r"([\w+]+://(?:[^:/]*(?::[^@]*)?@)?)([^/?]*)(.*)", re.DOTALL)
_HOST = re.compile(r"(?:\[(?P<ipv6>[^]]*)\]|(?P<name>[^:@]*))(?::(?P<port>\d*))?")


class Postgres(Database):
    """Keeps no state in the session, so it works through PgBouncer in transaction mode."""

    begin_snapshot = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_PLANNING}"

    def __init__(self, address: str) -> None:
        url, servers, name = _parsed(address)
        try:
            engine = create_engine(
                url.set(drivername="postgresql+psycopg", query=_TIME_OUTS | dict(url.query)),
                connect_args={"prepare_threshold": None, "client_encoding": "utf8", **servers},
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
        super().__init__(engine, name)

    def begin_write(self, connection: Connection, durable: bool, wait: bool) -> None:
        begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_PLANNING}; SET LOCAL lock_timeout = '{WRITE_WAIT_SECONDS}s'"
        driver(connection).execute(begin if durable else f"{begin}; SET LOCAL synchronous_commit = off")

    def table_names(self, connection: Connection) -> list[str]:
        """Only in the first schema of the search path: tables in a later one are another tenant's store."""
        path, current = connection.exec_driver_sql("SELECT current_setting('search_path'), current_schema()").one()
        first = path.partition(",")[0].strip(' "')
        if first != "$user" and first.lower() != (current or "").lower():  # PostgreSQL has silently passed it over
            raise StoreError(
                f"The search path of {self.name} begins with the schema {first!r}, which is missing or closed to this "
                "role. Create it, or grant its use."
            )
        ours = "SELECT tablename FROM pg_catalog.pg_tables WHERE schemaname = current_schema()"
        return list(connection.exec_driver_sql(ours).scalars())

    def insert(self, table: Table) -> Any:
        return insert(table)

    def explain(self, error: BaseException) -> str:
        cause = str(error).partition("\n")[0]  # the details that follow may quote a row
        return f"{cause}. Check the server and the URL."

    def prepare(self, connection: Connection, *, new: bool) -> None:
        """Our tables sit beside any others."""

    def lock_schema(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})")


def _parsed(address: str) -> tuple[URL, dict[str, str], str]:
    """The URL without its hosts, those as libpq's parameters, and a name that is fit to show.

    SQLAlchemy alone would refuse a list of hosts, and take a socket's folder for a host's name.
    """
    malformed = InputError(
        "The store's URL is malformed. Write postgresql://user:password@host:5432/name, "
        "with any @ in the password as %40."
    )
    before, listed, after = _AROUND_THE_HOSTS.findall(address)[0]
    try:
        url = make_url(before + after)
    except (ArgumentError, ValueError):
        raise malformed from None
    # What isn't a host may be the rest of a password, which errors would show.
    if not all(map(_HOST.fullmatch, listed.split(","))) or "@" in f"{url.host}{url.database}":
        raise malformed
    given = {key: ",".join(values) for key, values in url.normalized_query.items()}
    hosts = [_host_and_port(each) for each in (given.get("host") or unquote(listed)).split(",")]
    ports = [port for _, port in hosts]
    if not any(ports):
        ports = [_host_and_port(each)[1] for each in listed.split(",")]
    servers = {"host": ",".join(host for host, _ in hosts), "port": given.get("port") or ",".join(ports)}
    login = URL.create(url.drivername, url.username, url.password).render_as_string(hide_password=True)
    name = f"{login}{listed}/{url.database or ''}"
    return url.difference_update_query(servers), {key: each for key, each in servers.items() if each.strip(",")}, name


def _host_and_port(server: str) -> tuple[str, str]:
    match = _HOST.fullmatch(server)
    return (match["ipv6"] or match["name"] or "", match["port"] or "") if match else (server, "")
