"""Keeps recently used indexes, within a bound in bytes, and keeps each in step with its store."""

import os
import threading
from collections import OrderedDict
from dataclasses import dataclass, field

from rawrag.errors import InputError
from rawrag.index import Index, Snapshot
from rawrag.recipe import Recipe
from rawrag.store import log, passages, users
from rawrag.store.database import Database
from rawrag.writer import writing

DEFAULT_MEGABYTES = 512
_ENTRY_BYTES = 8000  # an index's own dicts and arrays


@dataclass
class _Entry:
    index: Index | None = None
    nbytes: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


class IndexCache:
    def __init__(self) -> None:
        self.nbytes = 0
        self._entries: OrderedDict[tuple[Database, str], _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def current(self, database: Database, recipe: Recipe, user_id: str) -> Snapshot | None:
        """The user's index as the store has it now; None if they have nothing."""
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
            if index and (index.epoch, index.sequence, recipe.label) == (state.epoch, state.sequence, state.recipe):
                return index.snapshot()
            entry.index = None  # so that a failure half-way leaves nothing behind
            entry.index = index = _caught_up(index, database, recipe, user_id)
            snapshot, nbytes = index.snapshot(), index.nbytes + _ENTRY_BYTES
        self._account(key, entry, nbytes)
        return snapshot

    def drop(self, database: Database, user_id: str | None = None) -> None:
        with self._lock:
            keys = [(database, user_id)] if user_id else [key for key in self._entries if key[0] is database]
            self.nbytes -= sum(self._entries.pop(key, _Entry()).nbytes for key in keys)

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
        self._lock = threading.Lock()
        self._entries = OrderedDict((key, entry) for key, entry in self._entries.items() if not entry.lock.locked())
        self.nbytes = sum(entry.nbytes for entry in self._entries.values())


def _caught_up(index: Index | None, database: Database, recipe: Recipe, user_id: str) -> Index:
    with database.snapshot() as connection:
        state = users.state(connection, user_id)
        if not state:
            return Index(0)
        if state.recipe == recipe.label:
            if index and index.epoch == state.epoch and index.sequence <= state.sequence and index.records:
                # The last known message is read again: if it differs, the store was restored from a backup.
                records = log.from_place(connection, user_id, index.places[-1])
                if records[:1] == index.records[-1:]:
                    index.extend(state.sequence, records[1:], passages.changed(connection, user_id, index.sequence))
                    return index
            index = Index(state.epoch)
            index.extend(state.sequence, log.from_place(connection, user_id), passages.changed(connection, user_id, 0))
            return index
    with writing(database, recipe, user_id):
        pass  # which finishes a reindex for this user, or raises if this process has the old recipe
    return _caught_up(None, database, recipe, user_id)


def _bound() -> int:
    try:
        return int(float(os.environ.get("RAWRAG_INDEX_MB") or DEFAULT_MEGABYTES) * 2**20)
    except ValueError:
        raise InputError("RAWRAG_INDEX_MB must be a number of megabytes, such as 512.") from None


indexes = IndexCache()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=indexes._after_fork)
