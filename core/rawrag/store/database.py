"""Connections and transactions, shared by all that use one store in this process."""

import contextlib
import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, Table
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from rawrag.errors import StoreError

T = TypeVar("T")

_IDS_AT_ONCE = 10_000  # both databases limit a statement's parameters


class Database(ABC):
    """Drivers run in autocommit, and transactions are begun by hand, so both databases behave alike."""

    begin_snapshot: str

    def __init__(self, engine: Engine, name: str) -> None:
        self.engine = engine
        self.name = name  # fit to show: no password
        self._holders = 0
        self._lock = threading.Lock()
        _databases.add(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @contextlib.contextmanager
    def read(self) -> Iterator[Connection]:
        """For one statement, or several that needn't agree."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except SQLAlchemyError as error:
            # The original is dropped: it may quote a row.
            cause = self.explain(error.orig) if isinstance(error, DBAPIError) and error.orig else type(error).__name__
            raise StoreError(f"The store {self.name} failed: {cause}") from None

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """For several reads that see the same moment."""
        with self.read() as connection:
            connection.exec_driver_sql(self.begin_snapshot)
            yield connection
            connection.exec_driver_sql("COMMIT")

    @contextlib.contextmanager
    def write(self, *, durable: bool = True) -> Iterator[Connection]:
        """All or nothing. What can be made again needn't be durable, which saves waiting for the disk."""
        with self.read() as connection:
            self.begin_write(connection, durable)
            try:
                yield connection
                connection.exec_driver_sql("COMMIT")
            except BaseException:
                connection.invalidate()  # closing rolls back, in whatever state the error left the driver
                raise

    def hold(self) -> None:
        with self._lock:
            self._holders += 1

    def release(self) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self.engine.dispose()

    @abstractmethod
    def begin_write(self, connection: Connection, durable: bool) -> None: ...

    @abstractmethod
    def insert(self, table: Table) -> Any:
        """The dialect's own INSERT, which has ON CONFLICT."""

    @abstractmethod
    def explain(self, error: BaseException) -> str:
        """A driver's error as a cause and a remedy."""

    @abstractmethod
    def prepare(self) -> None:
        """Readies the database for its tables, and refuses one that must not get them."""

    @abstractmethod
    def lock_schema(self, connection: Connection) -> None:
        """Holds other processes' migrations off until the transaction ends."""

    @abstractmethod
    def scrub(self, *, wait: bool) -> bool:
        """Removes what deleted rows left in the files. False if a reader held it up."""


def in_groups(values: Sequence[T]) -> Iterator[Sequence[T]]:
    """Slices short enough for an IN clause."""
    return (values[at : at + _IDS_AT_ONCE] for at in range(0, len(values), _IDS_AT_ONCE))


_databases: weakref.WeakSet[Database] = weakref.WeakSet()


def _before_fork() -> None:
    # SQLite tracks its file locks per process: a child that inherits an open connection believes that it holds them.
    for database in list(_databases):
        if database.engine.url.database != ":memory:":
            database.engine.dispose()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)
