"""Brings a store to the current format, one numbered step at a time."""

from collections.abc import Callable

from sqlalchemy import Connection

from rawrag.errors import StoreError
from rawrag.store import format_2, schema, settings
from rawrag.store.database import Database

# Step N takes a store from format N - 1 to N. A new store gets today's tables at once, and needs none of them.
STEPS: dict[int, Callable[[Connection], None]] = {2: format_2.migrate}


def current_format() -> int:
    return max(STEPS, default=1)


def upgrade(database: Database, *, create: bool = True) -> None:
    with database.read() as connection:
        found = _format(database, connection)
        if not found and not create:
            raise StoreError(f"There is no rawrag store in {database.name}. Check the path or URL.")
        database.prepare(connection, new=not found)
    while found < current_format():
        with database.write() as connection:
            database.lock_schema(connection)
            found = _format(database, connection)  # another process may have got here first
            if not found:
                schema.tables.create_all(connection, checkfirst=False)  # its check sees other schemas' tables too
                found = current_format()
            elif found < current_format():
                found += 1
                STEPS[found](connection)
            settings.put(database, connection, "format", str(found))


def _format(database: Database, connection: Connection) -> int:
    if schema.settings.name not in database.table_names(connection):
        return 0
    found = int(settings.get(connection, "format") or 0)
    if found > current_format():
        raise StoreError(
            f"The store {database.name} has format {found}, which is newer than this rawrag's {current_format()}. "
            "Upgrade rawrag."
        )
    return found
