"""Keeps recently used indexes, within a bound in bytes, and keeps each in step with its store."""

import os
import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field

from rawrag.errors import InputError
from rawrag.index import loading
from rawrag.index.user_index import Index, Snapshot
from rawrag.store import users
from rawrag.store.database import Database
from rawrag.write.indexer import Indexer

DEFAULT_MEGABYTES = 512
SWEEP_SECONDS, SWEEP_SHARE = 10.0, 0.01  # at most this often, and this much of the time
_ENTRY_BYTES = 8000  # an index's own dicts and arrays


class OtherIndexerError(Exception):
    """The user's passages weren't made by the indexer that was named."""


@dataclass
class _Entry:
    index: Index | None = None
    nbytes: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


class IndexCache:
    def __init__(self) -> None:
        self.nbytes = 0
        self._entries: OrderedDict[tuple[Database, str], _Entry] = OrderedDict()
        self._in_use: set[tuple[Database, str]] = set()
        self._next_sweep: weakref.WeakKeyDictionary[Database, float] = weakref.WeakKeyDictionary()
        self._lock = threading.RLock()  # the garbage collector may close a Memory at any point of any thread

    def current(self, database: Database, indexer: Indexer, user_id: str) -> Snapshot | None:
        """The user's index as the store has it now; None if they have nothing."""
        if time.monotonic() > self._next_sweep.get(database, 0):
            self._sweep(database, but=user_id)
        with database.read() as connection:
            state = users.state(connection, user_id)
        if not state:
            self.drop(database, user_id)
            return None
        key = database, user_id
        with self._lock:
            entry = self._entries.setdefault(key, _Entry())
            self._entries.move_to_end(key)
        with entry.lock:
            index = entry.index
            if index and (index.epoch, index.sequence, indexer.label) == (state.epoch, state.sequence, state.indexer):
                index.tag(indexer)
                return index.snapshot()
            entry.index = None  # so that a failure half-way leaves nothing behind
            entry.index = index = _caught_up(index, database, indexer, user_id)
            index.tag(indexer)
            snapshot, nbytes = index.snapshot(), index.nbytes + _ENTRY_BYTES
        self._account(key, entry, nbytes)
        return snapshot

    def use_together(self, database: Database, user_ids: Iterable[str]) -> None:
        """The indexes of the latest recall stay, however large they are."""
        self._in_use = {(database, user_id) for user_id in user_ids}

    def let_go(self, database: Database, user_id: str) -> None:
        """Of text that has been erased or replaced: at once, and without loading anything afresh."""
        if not (entry := self._entries.get((database, user_id))):
            return
        with entry.lock:
            index, entry.index = entry.index, None
            with database.snapshot() as connection:
                state = users.state(connection, user_id)
                entry.index = index and state and loading.caught_up(index, connection, user_id, state)
        if not entry.index:
            self.drop(database, user_id)

    def drop(self, database: Database, user_id: str | None = None) -> None:
        with self._lock:
            keys = [(database, user_id)] if user_id else self._keys(database)
            self.nbytes -= sum(self._entries.pop(key, _Entry()).nbytes for key in keys)

    def _keys(self, database: Database) -> list[tuple[Database, str]]:
        with self._lock:
            return [key for key in list(self._entries) if key[0] is database]

    def _sweep(self, database: Database, but: str) -> None:
        """Lets go of text that another process has erased: an erased user may never be asked for again."""
        started = time.monotonic()
        self._next_sweep[database] = started + SWEEP_SECONDS
        if keys := [key for key in self._keys(database) if key[1] != but]:
            with database.read() as connection:
                epochs = users.epochs(connection, [user_id for _, user_id in keys])
            for key in keys:
                if (entry := self._entries.get(key)) and (index := entry.index) and index.epoch != epochs.get(key[1]):
                    self.let_go(*key)
        self._next_sweep[database] = started + max(SWEEP_SECONDS, (time.monotonic() - started) / SWEEP_SHARE)

    def _account(self, key: tuple[Database, str], entry: _Entry, nbytes: int) -> None:
        bound = _bound()
        with self._lock:
            if self._entries.get(key) is entry:
                self.nbytes += nbytes - entry.nbytes
                entry.nbytes = nbytes
            staying = {key, *self._in_use}
            while self.nbytes > bound and (oldest := next((k for k in self._entries if k not in staying), None)):
                self.nbytes -= self._entries.pop(oldest).nbytes

    def _after_fork(self) -> None:
        """Another thread of the parent may have held a lock, half-way through a change."""
        self._lock = threading.RLock()
        self._entries = OrderedDict((key, entry) for key, entry in self._entries.items() if not entry.lock.locked())
        self.nbytes = sum(entry.nbytes for entry in self._entries.values())


def _caught_up(index: Index | None, database: Database, indexer: Indexer, user_id: str) -> Index:
    with database.snapshot() as connection:
        if not (state := users.state(connection, user_id)):
            return Index(0)
        if state.indexer != indexer.label:
            raise OtherIndexerError
        index = index and loading.caught_up(index, connection, user_id, state)
        return index or loading.loaded(connection, user_id, state)


def _bound() -> int:
    try:
        return int(float(os.environ.get("RAWRAG_INDEX_MB") or DEFAULT_MEGABYTES) * 2**20)
    except ValueError:
        raise InputError("RAWRAG_INDEX_MB must be a number of megabytes, such as 512.") from None


indexes = IndexCache()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=indexes._after_fork)
