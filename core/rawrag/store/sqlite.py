"""What is particular to SQLite."""

import contextlib
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, QueuePool, Table, create_engine, inspect
from sqlalchemy.dialects.sqlite import insert

from rawrag.errors import StoreError
from rawrag.store import schema
from rawrag.store.database import WRITE_WAIT_SECONDS, BusyError, Database
from rawrag.store.statements import driver

READER_WAIT_SECONDS = 5.0
_LOG_BYTES = 64 * 2**20  # what the write-ahead log shrinks back to after a large write

_REMEDIES = {
    sqlite3.SQLITE_NOTADB: "It is not a rawrag store. Check the path.",
    sqlite3.SQLITE_CORRUPT: "The file is damaged. Restore it from a backup.",
    sqlite3.SQLITE_FULL: "Free some disk space, and try again.",
    sqlite3.SQLITE_IOERR: "Check the disk and its free space, and try again.",
    sqlite3.SQLITE_READONLY: "The file and its folder must be writable.",
    sqlite3.SQLITE_CANTOPEN: "The path must name a file that you can write, in a folder that is writable.",
    sqlite3.SQLITE_BUSY: "Another process has held it for minutes. Stop that one, and try again.",
}
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
_temporary_folder_lock = threading.Lock()  # SQLite has one such folder for the whole process


class SQLite(Database):
    begin_snapshot = "BEGIN"

    def __init__(self, path: str) -> None:
        if sqlite3.sqlite_version_info < (3, 35):  # for RETURNING
            raise StoreError(f"This Python has SQLite {sqlite3.sqlite_version}. Use one with SQLite 3.35 or later.")
        # Each connection to :memory: would be a database of its own, so threads take turns at one.
        only = _connect(path, _Lasting) if path == ":memory:" else None
        engine = create_engine(
            URL.create("sqlite", database=path),
            # With mode=rw, a store that was deleted is an error, and not a new file that anyone may read.
            creator=lambda: only or _connect(f"{Path(path).as_uri()}?mode=rw", sqlite3.Connection),
            poolclass=QueuePool,
            pool_size=1 if only else 8,
            max_overflow=0 if only else -1,
            pool_timeout=WRITE_WAIT_SECONDS,
            pool_use_lifo=True,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
        )
        super().__init__(engine, path)
        self._file = None if only else file_identity(path)

    @contextlib.contextmanager
    def _connection(self) -> Iterator[Connection]:
        """An open connection goes on reading and writing files that were deleted, and SQLite doesn't notice."""
        if self._file:
            self._require(self.name, self._file)
        with self.engine.connect() as connection:
            if not self._file:
                yield connection
                return
            log = f"{self.name}-wal"
            if known := connection.info.get("log"):
                self._require(log, known)
            else:  # any read opens the log, which then lasts for as long as the connection
                driver(connection).execute("PRAGMA schema_version").fetchall()
                connection.info["log"] = file_identity(log)
            yield connection
            self._require(self.name, self._file)

    def _require(self, path: str, identity: tuple[int, int]) -> None:
        if file_identity(path) != identity:
            raise StoreError(
                f"{path} was deleted or replaced while the store was open. Stop all that use the store, and start them "
                "again. Keep the -wal and -shm files only with the file that they were made for."
            )

    def begin_write(self, connection: Connection, durable: bool, wait: bool) -> None:
        driver(connection).execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        try:
            _in_turn(connection, "BEGIN IMMEDIATE", WRITE_WAIT_SECONDS * wait)
        except sqlite3.OperationalError as error:
            if wait or _code(error) != sqlite3.SQLITE_BUSY:
                raise
            raise BusyError(f"Another writer holds {self.name}.") from None

    def table_names(self, connection: Connection) -> list[str]:
        return inspect(connection).get_table_names()

    def insert(self, table: Table) -> Any:
        return insert(table)

    def explain(self, error: BaseException) -> str:
        if isinstance(error, sqlite3.OperationalError) and not _code(error):  # Python's own, which quotes the row
            return f"a row isn't valid text. {_REMEDIES[sqlite3.SQLITE_CORRUPT]}"
        return f"{error}. {_REMEDIES.get(_code(error), '')}".strip()

    def prepare(self, connection: Connection, *, new: bool) -> None:
        if new and (found := self.table_names(connection)) and schema.settings.name not in found:
            raise StoreError(f"{self.name} is another program's database, not a rawrag store. Check the path.")
        try:
            _in_turn(connection, "PRAGMA journal_mode = WAL")  # not only when new: a restored copy may have lost it
        except sqlite3.OperationalError as error:
            if new or _code(error) not in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
                raise

    def lock_schema(self, connection: Connection) -> None:
        """A write transaction already locks the whole file."""

    @contextlib.contextmanager
    def scrubbing(self, *, wait: bool) -> Iterator[bool]:
        """Lets one scrub run at a time. Gives False if another is running, and `wait` isn't set."""
        # The lock is on the log, which lasts while our connection does. Closing a descriptor of any other of the
        # store's files would drop SQLite's own locks on it.
        with self.read(), _locked(f"{self.name}-wal", wait) as ours:
            yield ours

    def vacuum(self) -> None:
        """Writes every page anew. secure_delete would leave the copies that page splits made."""
        try:
            with self.read() as connection, _pragma(connection, "temp_store", "FILE", "MEMORY"):
                try:
                    _in_turn(connection, "VACUUM")
                except sqlite3.OperationalError as error:
                    if _code(error) not in _NO_ROOM:
                        raise
                    # In a container the temporary folder may be read-only or small. The store's own is writable.
                    folder = _quoted(os.path.dirname(self.name))
                    with _temporary_folder_lock, _pragma(connection, "temp_store_directory", folder, "''"):
                        _in_turn(connection, "VACUUM")
        except StoreError:
            with contextlib.suppress(StoreError):
                self.empty_log(wait=True)  # which has grown by all that was written, and may fill the disk
            raise

    def empty_log(self, *, wait: bool) -> bool:
        """Moves the write-ahead log into the file, and cuts it to nothing. False if a reader held that up."""
        patience = READER_WAIT_SECONDS * wait
        with self.read() as connection:
            while True:
                started = time.monotonic()
                with _busy_timeout(connection, 0.25 * wait):  # writers wait for as long as we do
                    busy, frames, _ = driver(connection).execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
                if not busy or patience <= 0:
                    return not busy
                # Another checkpoint, which shows as -1 frames, and another writer both end: wait those out.
                patience -= 0.001 if frames < 0 else min(time.monotonic() - started, 0.25) + 0.05
                time.sleep(0.05)
                _in_turn(connection, "BEGIN IMMEDIATE")
                driver(connection).rollback()


def file_identity(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino


def create_file(path: str) -> None:
    """Readable by its owner only. SQLite gives its side files the same mode."""
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with contextlib.suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except OSError as error:
        raise StoreError(f"Can't create the store {path}: {error.strerror}. Choose another path.") from None


class _Lasting(sqlite3.Connection):
    """A connection that is the database: it outlives the pool's closing it."""

    def close(self) -> None:
        self.rollback()


def _connect(address: str, kind: type[sqlite3.Connection]) -> sqlite3.Connection:
    connection = sqlite3.connect(
        address, timeout=WRITE_WAIT_SECONDS, isolation_level=None, check_same_thread=False, factory=kind, uri=True
    )
    connection.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync doesn't reach the disk
    connection.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
    connection.execute("PRAGMA temp_store = MEMORY")  # a large erasure's journal would need a writable temporary folder
    return connection


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _quoted(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


@contextlib.contextmanager
def _pragma(connection: Connection, name: str, value: object, afterwards: object) -> Iterator[None]:
    execute = driver(connection).execute
    try:
        execute(f"PRAGMA {name} = {value}")
        yield
    finally:
        execute(f"PRAGMA {name} = {afterwards}")


def _busy_timeout(connection: Connection, seconds: float) -> contextlib.AbstractContextManager[None]:
    return _pragma(connection, "busy_timeout", int(seconds * 1000), WRITE_WAIT_SECONDS * 1000)


def _in_turn(connection: Connection, statement: str, patience: float = WRITE_WAIT_SECONDS) -> None:
    """Runs a statement that needs the write lock.

    SQLite's own handler looks ever more seldom, so under load newcomers overtake whoever has waited longest. Nor
    does it hear Ctrl-C.
    """
    started = time.monotonic()
    with _busy_timeout(connection, 0):
        while True:
            try:
                driver(connection).execute(statement).fetchall()
                return
            except sqlite3.OperationalError as error:
                waited = time.monotonic() - started
                if _code(error) != sqlite3.SQLITE_BUSY or waited >= patience:
                    raise
                time.sleep(0.001 if waited < 1 else 0.005)


@contextlib.contextmanager
def _locked(path: str, wait: bool) -> Iterator[bool]:
    """A lock that ends with its process. It only saves work, so where there is none to take, we go ahead."""
    if sys.platform == "win32" or not os.path.exists(path):
        yield True
        return
    import fcntl

    with open(path, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            ours = False
        else:
            ours = True
        yield ours
