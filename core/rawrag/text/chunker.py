"""Cuts messages into the passages that are embedded and ranked."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from rawrag.messages import check_count
from rawrag.text.roles import is_personal
from rawrag.text.sentences import sentences
from rawrag.text.tokens import Counter

LONGEST_RUN = 2000  # characters measured at once, which keeps the work linear on a line without spaces
# Encoded data, in one line or wrapped: no word is this long, and no URL is without a full stop or a colon.
_BLOB = re.compile(r"(?<![\w+/=-])(?:[\w+/=-]{200,}+|(?:[\w+/=-]{60,}+(?:\r?\n|\\n)){3,}+[\w+/-]*+=*+)", re.ASCII)


class ChunkInput(NamedTuple):
    """What a chunker needs of a message."""

    place: int
    role: str
    name: str | None
    text: str


class Span(NamedTuple):
    """Characters `start` to `stop` of the message at `place`."""

    place: int
    start: int
    stop: int


Passage = tuple[Span, ...]


class Chunker(ABC):
    """A way to cut history. Each is a frozen dataclass, whose fields the store records."""

    crosses_messages: ClassVar[bool] = False
    """Whether a passage may run on into the next message of its session."""

    @abstractmethod
    def cut(self, messages: Sequence[ChunkInput], count: Counter, skip: int = 0) -> Iterator[Passage]:
        """Passages over the messages, less the first `skip` characters, which an earlier passage covers."""

    def text(self, passage: Passage, messages: Mapping[int, ChunkInput]) -> str:
        """What the embedder reads of a passage."""
        return "\n".join(messages[place].text[start:stop] for place, start, stop in passage)

    def counter(self) -> Counter | None:
        """How budgets are counted, if the chunker has a say in that."""
        return None


@dataclass(frozen=True)
class Passages(Chunker):
    """Keeps to message boundaries, and cuts long messages at sentence ends.

    The user's words are cut finer, so that a fact dropped in passing gets a vector of its own.
    Encoded data, such as base64, is in no passage.
    """

    tokens: int = 96
    user_tokens: int = 24

    def __post_init__(self) -> None:
        check_count(self.tokens, "tokens", 8)
        check_count(self.user_tokens, "user_tokens", 8)

    def cut(self, messages: Sequence[ChunkInput], count: Counter, skip: int = 0) -> Iterator[Passage]:
        for message in messages:
            target = self.user_tokens if is_personal(message.role) else self.tokens
            text, limit = message.text, max(self.tokens, target)
            for begin, end in _between_blobs(text):
                parts = (part for each in sentences(text, begin, end) for part in _fitting(text, *each, limit, count))
                for start, stop in _gather(parts, begin, target):
                    if not text[start:stop].isspace():
                        yield (Span(message.place, start, stop),)


def _between_blobs(text: str) -> Iterator[tuple[int, int]]:
    edges = [0, *(edge for blob in _BLOB.finditer(text) for edge in blob.span()), len(text)]
    return zip(edges[::2], edges[1::2], strict=True)


def _fitting(text: str, start: int, stop: int, limit: int, count: Counter) -> Iterator[tuple[int, int]]:
    """Halves a sentence, at a space if one is near, until its parts fit. Gives each part's end and its tokens."""
    if stop - start <= min(LONGEST_RUN, 12 * limit):
        tokens = count(text[start:stop])
        if tokens <= limit or stop - start == 1:
            yield stop, tokens
            return
    middle = (start + stop) // 2
    middle = text.rfind(" ", max((start + middle) // 2, middle - 100), middle) + 1 or middle
    yield from _fitting(text, start, middle, limit, count)
    yield from _fitting(text, middle, stop, limit, count)


def _gather(parts: Iterator[tuple[int, int]], start: int, target: int) -> Iterator[tuple[int, int]]:
    """Joins sentences while they stay within the target. A few words never stand alone."""
    stop, size = start, 0
    few = min(8, target // 3)
    for end, tokens in parts:
        if size >= few and size + tokens > target + few * (tokens < few):
            yield start, stop
            start, size = stop, 0
        stop, size = end, size + max(tokens, 1)
    if start < stop:
        yield start, stop
