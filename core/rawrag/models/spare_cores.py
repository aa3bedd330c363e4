"""Starts a model's run on another core, while the thread that will need it does something else."""

import contextlib
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from rawrag.models.cores import usable_cores

T = TypeVar("T")

MOST_THREADS, MOST_EXPECTED = 4, 256


class Expected(Generic[T]):
    """A model's results for texts that are about to be asked for. Keyed by hash, to hold no text."""

    def __init__(self) -> None:
        self._runs: dict[tuple[int, int], Future[T]] = {}  # also by process, since no run goes on after a fork

    def start(self, work: Callable[[str], T], text: str) -> None:
        if len(self._runs) >= MOST_EXPECTED:
            self._runs.clear()
        if usable_cores() > 1 and (key := (os.getpid(), hash(text))) not in self._runs:
            with contextlib.suppress(RuntimeError):  # the program is forking or ending
                self._runs[key] = _pool.submit(work, text)

    def claim(self, text: str) -> Future[T] | None:
        """Its run, if that has begun. Otherwise the caller does the work, so that nobody waits in a queue."""
        run = self._runs.pop((os.getpid(), hash(text)), None)
        return run if run and not run.cancel() else None

    def take(self, text: str) -> T | None:
        return run.result() if (run := self.claim(text)) else None


def _new_pool() -> ThreadPoolExecutor:
    """Its threads start when they are first needed."""
    return ThreadPoolExecutor(min(max(usable_cores() - 1, 1), MOST_THREADS), "rawrag")


def _renew() -> None:
    global _pool
    _pool = _new_pool()


_pool = _new_pool()

if hasattr(os, "register_at_fork"):  # no thread of ours is alive at a fork
    os.register_at_fork(before=lambda: _pool.shutdown(), after_in_parent=_renew, after_in_child=_renew)
