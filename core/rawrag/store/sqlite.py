"""What is particular to SQLite."""

import contextlib
import os
import sqlite3
import time
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, QueuePool, Table, create_engine, inspect
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import OperationalError

from rawrag.errors import StoreError
from rawrag.store import schema
from rawrag.store.database import Database

WRITE_WAIT_SECONDS = 300  # long enough to wait out the scrub of a large store
READER_WAIT_SECONDS = 5

_REMEDIES = {
    sqlite3.SQLITE_NOTADB: "It is not a rawrag store. Check the path.",
    sqlite3.SQLITE_CORRUPT: "The file is damaged. Restore it from a backup.",
    sqlite3.SQLITE_FULL: "Free some disk space, and try again.",
    sqlite3.SQLITE_IOERR: "Check the disk and its free space, and try again.",
    sqlite3.SQLITE_READONLY: "The file and its folder must be writable.",
    sqlite3.SQLITE_CANTOPEN: "The path must name a file, in a folder that is writable.",
    sqlite3.SQLITE_BUSY: "Another process has held it for minutes. Stop that one, and try again.",
}


class SQLite(Database):
    begin_snapshot = "BEGIN"

    def __init__(self, path: str) -> None:
        # Each connection to :memory: would be a database of its own, so threads take turns at one.
        self._keeper = self._connect(path) if path == ":memory:" else None
        engine = create_engine(
            URL.create("sqlite", database=path),
            creator=lambda: self._keeper or self._connect(path),
            poolclass=QueuePool,
            pool_size=1 if self._keeper else 8,
            max_overflow=0 if self._keeper else -1,
            pool_timeout=WRITE_WAIT_SECONDS,
            pool_use_lifo=True,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
        )
        super().__init__(engine, path)

    @staticmethod
    def _connect(path: str) -> sqlite3.Connection:
        connection = sqlite3.connect(
            path,
            WRITE_WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            factory=_Lasting if path == ":memory:" else sqlite3.Connection,
        )
        connection.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync doesn't reach the disk
        return connection

    def begin_write(self, connection: Connection, durable: bool) -> None:
        connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def insert(self, table: Table) -> Any:
        return insert(table)

    def explain(self, error: BaseException) -> str:
        return f"{error}. {_REMEDIES.get(getattr(error, 'sqlite_errorcode', 0) & 0xFF, '')}".strip()

    def create_file(self) -> None:
        """Readable by its owner only. SQLite gives its side files the same mode."""
        try:
            Path(self.name).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with contextlib.suppress(FileExistsError):
                os.close(os.open(self.name, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except OSError as error:
            raise StoreError(f"Can't create the store {self.name}: {error.strerror}. Choose another path.") from None

    def prepare(self) -> None:
        with self.read() as connection:
            found = inspect(connection).get_table_names()
            if found and schema.settings.name not in found:
                raise StoreError(f"{self.name} is another program's database, not a rawrag store. Check the path.")
            deadline = time.monotonic() + WRITE_WAIT_SECONDS
            while True:
                try:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                    return
                except OperationalError as error:  # SQLite doesn't wait for this lock by itself
                    if getattr(error.orig, "sqlite_errorcode", 0) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

    def lock_schema(self, connection: Connection) -> None:
        """A write transaction already locks the whole file."""

    def scrub(self, *, wait: bool) -> bool:
        with self.read() as connection:
            # secure_delete leaves the copies that page splits made. Only a vacuum writes every page anew.
            connection.exec_driver_sql("VACUUM")
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {READER_WAIT_SECONDS * 1000 * wait}")
            try:
                busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {WRITE_WAIT_SECONDS * 1000}")
        return not busy


class _Lasting(sqlite3.Connection):
    """A connection that is the database: it outlives the pool's closing it."""

    def close(self) -> None:
        self.rollback()
