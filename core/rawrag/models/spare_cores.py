"""Starts a model's run on another core, while the thread that will need it does something else."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from rawrag.models.cores import usable_cores

T = TypeVar("T")

MOST_THREADS = 4


class Early(Generic[T]):
    """It only saves time. Whoever gets no result from it does the work, so nobody waits in a queue."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._process = os.getpid()
        self._future: Future[T] | None
        try:
            self._future = _pool.submit(work) if usable_cores() > 1 else None
        except RuntimeError:  # the program is forking or ending
            self._future = None

    def result(self) -> T | None:
        future = self._future
        return future.result() if future and self._process == os.getpid() and not future.cancel() else None


def _new_pool() -> ThreadPoolExecutor:
    """Its threads start when they are first needed."""
    return ThreadPoolExecutor(min(max(usable_cores() - 1, 1), MOST_THREADS), "rawrag")


def _renew() -> None:
    global _pool
    _pool = _new_pool()


_pool = _new_pool()

if hasattr(os, "register_at_fork"):  # no thread of ours is alive at a fork
    os.register_at_fork(before=lambda: _pool.shutdown(), after_in_parent=_renew, after_in_child=_renew)
