"""Has threads take turns at work that holds Python's interpreter lock nearly throughout.

Left to themselves they hand that lock over at each small NumPy call, and together get less done than one alone.
While one has its turn, the others embed their queries on other cores.
"""

import contextlib
import os
import threading
from collections.abc import Iterator

PATIENCE_SECONDS = 0.1  # it only saves time, so nobody waits long behind a slow turn

_lock = threading.Lock()


@contextlib.contextmanager
def turn(*, wanted: bool) -> Iterator[None]:
    lock = _lock
    ours = wanted and lock.acquire(timeout=PATIENCE_SECONDS)
    try:
        yield
    finally:
        if ours:
            lock.release()


def _in_child() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
