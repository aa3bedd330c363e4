"""From what the user calls a store to an open database."""

import os
import threading

import platformdirs

from rawrag.errors import InputError, StoreError
from rawrag.store import migrations
from rawrag.store.database import Database
from rawrag.store.sqlite import SQLite

Location = str | os.PathLike[str]

_shared: dict[str, tuple[Database, int]] = {}
_lock = threading.Lock()


def locate(store: Location | None) -> str:
    """A PostgreSQL URL, ":memory:" or an absolute path."""
    if store is None:
        store = os.environ.get("RAWRAG_STORE") or platformdirs.user_data_path("rawrag") / "memory.db"
    if not isinstance(store, str | os.PathLike) or not os.fspath(store).strip():
        raise InputError("store must be a file path, ':memory:' or a postgresql:// URL.")
    location = os.fspath(store)
    if location == ":memory:" or is_postgres(location):
        return location
    if "://" in location:
        raise InputError("The only URLs that name a store begin with postgresql://. For SQLite, pass a file path.")
    return os.path.realpath(os.path.expanduser(location))


def is_postgres(location: str) -> bool:
    return location.startswith(("postgresql://", "postgres://", "postgresql+psycopg://"))


def open_database(store: Location | None, *, create: bool = True) -> Database:
    """The store, at the current format. Release it when done."""
    with _lock:
        database = _database_at(locate(store), create)
    database.hold()
    try:
        migrations.upgrade(database, create=create)
    except BaseException:
        database.release()
        raise
    return database


def _database_at(location: str, create: bool) -> Database:
    if location == ":memory:":
        return SQLite(location)
    if is_postgres(location):
        from rawrag.store.postgres import Postgres

        if location not in _shared:
            _shared[location] = Postgres(location), 0
        return _shared[location][0]
    if not os.path.exists(location):
        if not create:
            raise StoreError(f"There is no store at {location}. Check the path.")
        SQLite(location).create_file()
    file = os.stat(location).st_ino
    if location not in _shared or _shared[location][1] != file:  # old connections would still read a replaced file
        _shared[location] = SQLite(location), file
    return _shared[location][0]
