"""When a write began, which may be well before it reaches the store. An erasure in between covers it."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_began: ContextVar[float | None] = ContextVar("rawrag_began", default=None)


def began() -> float:
    return _began.get() or time.monotonic()


@contextlib.contextmanager
def begun(at: float | None = None) -> Iterator[None]:
    """Writes inside it count as begun at that reading of time.monotonic(), or now. An earlier beginning stands."""
    token = _began.set(min(began(), at or began()))
    try:
        yield
    finally:
        _began.reset(token)


async def in_a_thread(function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    """The thread may start late, and runs on if the caller is cancelled."""
    with begun():
        return await asyncio.to_thread(function, *args, **kwargs)
