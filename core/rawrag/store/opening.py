"""From what the user calls a store to an open database."""

import collections
import os
import re
import threading
import weakref

import platformdirs

from rawrag.errors import InputError, StoreError
from rawrag.store import forking, migrations
from rawrag.store.database import Database
from rawrag.store.sqlite import SQLite, create_file, file_identity

Location = str | os.PathLike[str]

_POSTGRES = re.compile(r"postgres(ql)?(\+\w+)?://")
_MEANT_FOR_A_SERVER = re.compile(r"://|^[\w+]{2,}:/|\b(password|dbname)=")  # as a file's name, it would show a password

# By address and inode, since old connections would still read a file that has been replaced.
_shared: weakref.WeakValueDictionary[tuple[str, object], Database] = weakref.WeakValueDictionary()
_recent: collections.deque[Database] = collections.deque(maxlen=16)  # kept for their compiled statements
_lock = threading.Lock()


def locate(store: Location | None) -> str:
    """A PostgreSQL URL, ":memory:" or an absolute path."""
    if store is None:
        store = os.environ.get("RAWRAG_STORE") or platformdirs.user_data_path("rawrag") / "memory.db"
    location = os.fsdecode(store) if isinstance(store, str | os.PathLike) else ""
    if not location.strip() or "\0" in location:
        raise InputError("store must be a file path, ':memory:' or a postgresql:// URL.")
    if location == ":memory:" or is_postgres(location):
        return location
    if _MEANT_FOR_A_SERVER.search(location):
        raise InputError("The only URLs that name a store begin with postgresql://. For SQLite, pass a file path.")
    return os.path.realpath(os.path.expanduser(location))


def is_postgres(location: str) -> bool:
    return bool(_POSTGRES.match(location))


def open_database(store: Location | None, *, create: bool = True) -> Database:
    """The store, at the current format. Release it when done."""
    with forking.held_off(), _lock:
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
    key = location, None if is_postgres(location) else _file_at(location, create)
    if not (database := _shared.get(key)):
        if is_postgres(location):
            from rawrag.store.postgres import Postgres

            database = _shared[key] = Postgres(location)
        else:
            database = _shared[key] = SQLite(location)
        _recent.append(database)
    return database


def _file_at(path: str, create: bool) -> tuple[int, int] | None:
    if not os.path.exists(path):
        if not create:
            raise StoreError(f"There is no store at {path}. Check the path.")
        create_file(path)
    return file_identity(path)
