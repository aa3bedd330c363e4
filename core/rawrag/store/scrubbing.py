"""Records that erased text may still lie in the store's files, until it no longer does."""

import uuid
import warnings

from sqlalchemy import Connection, delete

from rawrag.errors import RawRAGWarning
from rawrag.store import schema, settings
from rawrag.store.database import Database
from rawrag.store.sqlite import SQLite


def owe(database: Database, connection: Connection) -> None:
    """Call it in the transaction that erases, so that a crash can't lose the debt."""
    if isinstance(database, SQLite):
        settings.put(database, connection, "scrub", uuid.uuid4().hex)


def settle(database: Database, *, wait: bool = True) -> bool:
    """Scrubs if that is owed. False if an open reader held it up; it then stays owed."""
    with database.read() as connection:
        debt = settings.get(connection, "scrub")
    if debt is None:
        return True
    if not database.scrub(wait=wait):
        if wait:
            warnings.warn(
                "The erased text is in no result, but an open reader keeps it in the store's files. "
                "It is scrubbed at the next chance, or by scrub().",
                RawRAGWarning,
                stacklevel=4,
            )
        return False
    with database.write(durable=False) as connection:  # a newer debt has another value, and stays
        connection.execute(delete(schema.settings).filter_by(name="scrub", value=debt))
    return True
