"""Records that erased text may still lie in a SQLite store's files, until it no longer does.

A scrub has two steps, each with a debt of its own among the settings: a vacuum, and then emptying the write-ahead
log. On PostgreSQL, dead rows, the log and backups are the operator's to expire.
"""

import time
import uuid
import warnings

from sqlalchemy import Connection, delete, select

from rawrag.errors import RawRAGWarning, StoreError
from rawrag.store import schema, settings
from rawrag.store.database import Database
from rawrag.store.sqlite import SQLite

GRACE_SECONDS = 3600  # after the last erasure that put its scrub off; by then, its caller has forgotten or died

_VACUUM_SOON, _VACUUM_LATER, _EMPTY_LOG = "vacuum_soon", "vacuum_later", "empty_log"
_DEBTS = select(schema.settings).where(schema.settings.c.name.in_([_VACUUM_SOON, _VACUUM_LATER, _EMPTY_LOG]))


def owe(database: Database, connection: Connection, *, soon: bool = False) -> None:
    """Call it in the transaction that erases, so that a crash can't lose the debt."""
    if isinstance(database, SQLite) and database.name != ":memory:":
        settings.put(database, connection, _VACUUM_SOON if soon else _VACUUM_LATER, _stamp())


def settle(database: Database, *, wait: bool = True) -> bool:
    """Scrubs if that is owed. False if it was held up; it then stays owed.

    Without `wait` it only finishes what others left undone, and waits for no reader and no other scrub.
    """
    if not isinstance(database, SQLite) or not _due(database, wait):
        return True
    try:
        with database.scrubbing(wait=wait) as ours:
            done = ours and _scrub(database, wait)
    except StoreError as error:
        raise StoreError(f"The erased text is in no result, but still in the files until scrub(). {error}") from None
    if wait and not done:
        warnings.warn(
            "The erased text is in no result, but an open reader keeps it in the store's files. "
            "It is scrubbed at the next chance, or by scrub().",
            RawRAGWarning,
            stacklevel=5,
        )
    return done


def _scrub(database: SQLite, wait: bool) -> bool:
    if not (debts := _due(database, wait)):  # the scrub that we waited for has paid ours too
        return True
    if debts.keys() - {_EMPTY_LOG}:
        database.vacuum()
        with database.write(durable=False) as connection:
            _clear(connection, debts)
            debts = {_EMPTY_LOG: _stamp()}
            settings.put(database, connection, _EMPTY_LOG, debts[_EMPTY_LOG])
    if not database.empty_log(wait=wait):
        return False
    with database.write(durable=False) as connection:
        _clear(connection, debts)
    return True


def _due(database: Database, wait: bool) -> dict[str, str]:
    with database.read() as connection:
        debts: dict[str, str] = dict(connection.execute(_DEBTS).all())
    if not wait and time.time() < float(debts.get(_VACUUM_LATER, "0").split()[0]) + GRACE_SECONDS:
        debts.pop(_VACUUM_LATER, None)
    return debts


def _clear(connection: Connection, debts: dict[str, str]) -> None:
    for name, stamp in debts.items():  # a newer debt has another stamp, and stays
        connection.execute(delete(schema.settings).filter_by(name=name, value=stamp))


def _stamp() -> str:
    return f"{time.time():.0f} {uuid.uuid4().hex}"
