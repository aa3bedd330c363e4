"""Connections and transactions, shared by all that use one store in this process."""

import contextlib
import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, Table, exc

from rawrag.errors import StoreError
from rawrag.store import forking
from rawrag.store.statements import driver

__all__ = ["WRITE_WAIT_SECONDS", "BusyError", "Connection", "Database", "in_groups"]

T = TypeVar("T")

WRITE_WAIT_SECONDS = 300  # long enough to wait out the scrub of a large store
_IDS_AT_ONCE = 10_000  # both databases limit a statement's parameters


class BusyError(StoreError):
    """A write that wasn't to wait would have had to."""


class Database(ABC):
    """Drivers run in autocommit, and transactions are begun by hand, so both databases behave alike.

    The pool rolls back whatever an error leaves open.
    """

    begin_snapshot: str

    def __init__(self, engine: Engine, name: str) -> None:
        self.engine = engine
        self.name = name  # fit to show: no password
        self._holders = 0
        self._lock = threading.RLock()  # the garbage collector may close a Memory at any point of any thread
        self._writers: set[int] = set()
        # Out of the program's reach: if it turned on SQLAlchemy's debug log, that would print every row.
        engine.logger = logging.Logger("rawrag.sql", logging.WARNING)
        forking.engines.add(engine)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @contextlib.contextmanager
    def read(self) -> Iterator[Connection]:
        """For one statement, or several that needn't agree."""
        try:
            with forking.held_off(), self._connection() as connection:
                try:
                    yield connection
                except self.engine.dialect.loaded_dbapi.Error as error:  # which SQLAlchemy hasn't seen
                    if self.engine.dialect.is_disconnect(error, driver(connection), None):
                        connection.invalidate()
                    raise
        except (exc.SQLAlchemyError, self.engine.dialect.loaded_dbapi.Error) as error:
            # The original is dropped: it may quote a row.
            raise StoreError(f"The store {self.name} failed: {self._cause(error)}") from None

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """For several reads that see the same moment."""
        with self.read() as connection:
            driver(connection).execute(self.begin_snapshot)
            yield connection

    @contextlib.contextmanager
    def write(self, *, durable: bool = True, wait: bool = True) -> Iterator[Connection]:
        """All or nothing. What can be made again needn't be durable, which saves waiting for the disk.

        Without `wait`, it raises BusyError if another writer holds the whole store.
        """
        if (thread := threading.get_ident()) in self._writers:  # from a finalizer, say: it would wait for itself
            raise BusyError(f"This thread is already writing to {self.name}. Finish that write first.")
        try:
            self._writers.add(thread)
            with self.read() as connection:
                self.begin_write(connection, durable, wait)
                yield connection
                driver(connection).execute("COMMIT")
        finally:
            self._writers.discard(thread)

    def hold(self) -> None:
        with forking.held_off(), self._lock:
            self._holders += 1

    def release(self) -> None:
        with forking.held_off(), self._lock:
            self._holders -= 1
            if not self._holders:
                self.engine.dispose()

    def _connection(self) -> contextlib.AbstractContextManager[Connection]:
        return self.engine.connect()

    def _cause(self, error: BaseException) -> str:
        if isinstance(error, exc.TimeoutError):
            return "no connection came free in time. Try again, or use fewer threads."
        if isinstance(error, exc.DBAPIError) and error.orig:
            return self.explain(error.orig)
        return type(error).__name__ if isinstance(error, exc.SQLAlchemyError) else self.explain(error)

    @abstractmethod
    def begin_write(self, connection: Connection, durable: bool, wait: bool) -> None: ...

    @abstractmethod
    def table_names(self, connection: Connection) -> list[str]:
        """Of the tables where this store's belong."""

    @abstractmethod
    def insert(self, table: Table) -> Any:
        """The dialect's own INSERT, which has ON CONFLICT."""

    @abstractmethod
    def explain(self, error: BaseException) -> str:
        """A driver's error as a cause and a remedy."""

    @abstractmethod
    def prepare(self, connection: Connection, *, new: bool) -> None:
        """Readies the database for use, and refuses one that must not get our tables."""

    @abstractmethod
    def lock_schema(self, connection: Connection) -> None:
        """Holds other processes' migrations off until the transaction ends."""


def in_groups(values: Sequence[T]) -> Iterator[Sequence[T]]:
    """Slices short enough for an IN clause."""
    return (values[at : at + _IDS_AT_ONCE] for at in range(0, len(values), _IDS_AT_ONCE))
