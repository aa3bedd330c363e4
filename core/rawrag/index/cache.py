"""Keeps recently used indexes, within a bound in bytes, and keeps each in step with its store."""

import contextlib
import os
import threading
import time
import weakref
from collections import OrderedDict
from dataclasses import dataclass, field

from rawrag.errors import InputError
from rawrag.index.user_index import Index, Snapshot
from rawrag.store import log, passages, users
from rawrag.store.database import Database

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
        self._next_sweep: weakref.WeakKeyDictionary[Database, float] = weakref.WeakKeyDictionary()
        self._lock = threading.RLock()  # the garbage collector may close a Memory at any point of any thread

    def current(self, database: Database, label: str, user_id: str) -> Snapshot | None:
        """The user's index as the store has it now; None if they have nothing."""
        if time.monotonic() > self._next_sweep.get(database, 0):
            self._sweep(database)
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
            if index and (index.epoch, index.sequence, label) == (state.epoch, state.sequence, state.indexer):
                return index.snapshot()
            entry.index = None  # so that a failure half-way leaves nothing behind
            entry.index = index = _caught_up(index, database, label, user_id)
            snapshot, nbytes = index.snapshot(), index.nbytes + _ENTRY_BYTES
        self._account(key, entry, nbytes)
        return snapshot

    def drop(self, database: Database, user_id: str | None = None) -> None:
        with self._lock:
            keys = [(database, user_id)] if user_id else self._keys(database)
            self.nbytes -= sum(self._entries.pop(key, _Entry()).nbytes for key in keys)

    def _keys(self, database: Database) -> list[tuple[Database, str]]:
        with self._lock:
            return [key for key in list(self._entries) if key[0] is database]

    def _sweep(self, database: Database) -> None:
        """Lets go of text that another process has erased: an erased user may never be asked for again."""
        started = time.monotonic()
        self._next_sweep[database] = started + SWEEP_SECONDS
        if keys := self._keys(database):
            with database.read() as connection:
                epochs = users.epochs(connection, [user_id for _, user_id in keys])
            for key in keys:
                if (entry := self._entries.get(key)) and (index := entry.index) and index.epoch != epochs.get(key[1]):
                    self.drop(*key)
        self._next_sweep[database] = started + max(SWEEP_SECONDS, (time.monotonic() - started) / SWEEP_SHARE)

    def _account(self, key: tuple[Database, str], entry: _Entry, nbytes: int) -> None:
        bound = _bound()
        with self._lock:
            if self._entries.get(key) is entry:
                self.nbytes += nbytes - entry.nbytes
                entry.nbytes = nbytes
            while self.nbytes > bound and len(self._entries) > 1:  # the index in use stays, however large
                self.nbytes -= self._entries.popitem(last=False)[1].nbytes

    def _after_fork(self) -> None:
        """Another thread of the parent may have held a lock, half-way through a change."""
        self._lock = threading.RLock()
        self._entries = OrderedDict((key, entry) for key, entry in self._entries.items() if not entry.lock.locked())
        self.nbytes = sum(entry.nbytes for entry in self._entries.values())


def _caught_up(index: Index | None, database: Database, label: str, user_id: str) -> Index:
    with database.snapshot() as connection:
        state = users.state(connection, user_id)
        if not state:
            return Index(0)
        if state.indexer == label:
            if index and index.epoch == state.epoch and index.sequence <= state.sequence and index.records:
                # The last known message is read again: if it differs, the store was restored from a backup.
                records = log.from_place(connection, user_id, index.places[-1])
                if records[:1] == index.records[-1:]:
                    rows = passages.changed(connection, user_id, index.sequence)
                    with contextlib.suppress(KeyError):  # a passage was embedded again: a crash lost its vector
                        index.extend(state.sequence, records[1:], rows)
                        return index
            index = Index(state.epoch)
            index.extend(state.sequence, log.from_place(connection, user_id), passages.changed(connection, user_id, 0))
            return index
    raise OtherIndexerError


def _bound() -> int:
    try:
        return int(float(os.environ.get("RAWRAG_INDEX_MB") or DEFAULT_MEGABYTES) * 2**20)
    except ValueError:
        raise InputError("RAWRAG_INDEX_MB must be a number of megabytes, such as 512.") from None


indexes = IndexCache()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=indexes._after_fork)
