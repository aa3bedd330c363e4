"""The few values that belong to the whole store."""

from sqlalchemy import Connection, bindparam, select

from rawrag.store.database import Database
from rawrag.store.schema import settings

INDEXER = "recipe"  # the name under which format 1 recorded the chunker and embedder

_GET = select(settings.c.value).where(settings.c.name == bindparam("name"))


def get(connection: Connection, name: str) -> str | None:
    value: str | None = connection.scalar(_GET, {"name": name})
    return value


def put(database: Database, connection: Connection, name: str, value: str) -> None:
    insert = database.insert(settings).values(name=name, value=value)
    connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_={"value": value}))


def put_if_absent(database: Database, connection: Connection, name: str, value: str) -> None:
    connection.execute(database.insert(settings).values(name=name, value=value).on_conflict_do_nothing())
