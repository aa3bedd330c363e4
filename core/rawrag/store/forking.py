"""Makes a fork wait until no other thread is using a store.

SQLite keeps its own account of the locks that a process holds. A child that inherited an open connection would
believe that it held them, or wait for ever for a thread that it doesn't have.
"""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Iterator

from sqlalchemy import Engine

FORK_WAIT_SECONDS = 60

engines: weakref.WeakSet[Engine] = weakref.WeakSet()
_gate = threading.RLock()
_inside: set[int] = set()


@contextlib.contextmanager
def held_off() -> Iterator[None]:
    if (thread := threading.get_ident()) in _inside:
        yield
        return
    try:
        with _gate:
            _inside.add(thread)
        yield
    finally:
        _inside.discard(thread)


def _before() -> None:
    _gate.acquire()
    deadline = time.monotonic() + FORK_WAIT_SECONDS
    while _inside - {threading.get_ident()} and time.monotonic() < deadline:
        time.sleep(0.001)
    for engine in list(engines):
        engine.dispose()


def _in_child() -> None:
    global _gate
    _gate = threading.RLock()
    _inside.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=lambda: _gate.release(), after_in_child=_in_child)
