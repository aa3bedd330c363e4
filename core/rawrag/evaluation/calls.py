"""Calls to a chat model: cached on disk, made several at once, and added up."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from rawrag.errors import InputError
from rawrag.models.endpoint import Endpoint, Reply

T = TypeVar("T")
R = TypeVar("R")


class Price(NamedTuple):
    """For a million tokens, in any currency."""

    input: float
    output: float


@dataclass(frozen=True)
class Usage:
    """What calls took when they were made, cached since or not. `None` is unknown, and stays so in a sum."""

    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cost: float | None = 0.0
    seconds: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        sums: list[Any] = [None if None in pair else sum(pair) for pair in pairs]
        return Usage(*sums)


@dataclass(frozen=True)
class Model:
    """An endpoint whose replies are kept in the folder `cache`, so that a broken run resumes without paying twice."""

    endpoint: Endpoint
    cache: Path
    price: Price | None = None

    @property
    def name(self) -> str:
        return self.endpoint.model

    def ask(
        self,
        instructions: str,
        prompt: str,
        *,
        tools: Sequence[Mapping[str, Any]] = (),
        repeat: int = 0,
        check: Callable[[Reply], object] = bool,
    ) -> tuple[Reply, Usage]:
        """Each `repeat` is a call of its own. A reply on which `check` raises is not kept, and is asked for again."""
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": prompt}]
        request = [self.endpoint.url, self.name, self.endpoint.params, messages, tools, repeat]
        key = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        if (reply := self._load(key)) is None:
            reply = self.endpoint.chat(messages, tools)
            check(reply)
            self._save(key, reply)
        cost = None
        if self.price and reply.input_tokens is not None and reply.output_tokens is not None:
            cost = (reply.input_tokens * self.price.input + reply.output_tokens * self.price.output) / 1e6
        return reply, Usage(reply.input_tokens, reply.output_tokens, cost, reply.seconds)

    def _load(self, key: str) -> Reply | None:
        try:
            return Reply(**json.loads((self.cache / key).read_bytes()))
        except (OSError, TypeError, ValueError):  # Missing or damaged: it is asked for again.
            return None

    def _save(self, key: str, reply: Reply) -> None:
        try:
            # Replies quote the history. A temporary file is readable by its owner alone, and lands whole.
            with tempfile.NamedTemporaryFile("w", dir=self.cache, delete=False) as file:
                json.dump(vars(reply), file)
            Path(file.name).replace(self.cache / key)
        except OSError as error:
            raise InputError(f"Cannot write to the cache {self.cache}: {error.strerror}. Choose another.") from None


def concurrently(work: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[R, None, None]:
    """Results in the items' order. After an error or Ctrl-C, calls in flight finish and no other begins."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)
