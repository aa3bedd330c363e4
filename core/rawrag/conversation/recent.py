"""What a process keeps between the steps of turns that haven't ended."""

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

from cachetools import TTLCache

V = TypeVar("V")

MOST_ENTRIES, SECONDS = 4096, 3600


class Recent(Generic[V]):
    """A cachetools cache that threads may share."""

    def __init__(self, seconds: float = SECONDS) -> None:
        self._entries: TTLCache[Hashable, V] = TTLCache(MOST_ENTRIES, seconds)
        self._lock = threading.RLock()

    def get(self, key: Hashable) -> V | None:
        with self._lock:
            return self._entries.get(key)

    def put(self, key: Hashable, value: V) -> None:
        with self._lock:
            self._entries[key] = value

    def pop(self, key: Hashable) -> V | None:
        with self._lock:
            return self._entries.pop(key, None)

    def items(self) -> list[tuple[Hashable, V]]:
        with self._lock:
            return list(self._entries.items())
