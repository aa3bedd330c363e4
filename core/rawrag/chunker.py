"""Cuts messages into the passages that are embedded and ranked."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rawrag.errors import InputError
from rawrag.messages import check_count, kind_of
from rawrag.tokens import DEFAULT_ENCODING, Counter, encoding

_LONGEST_RUN = 2000  # characters measured at once, which keeps the work linear on a line without spaces
_BLOB = re.compile(r"[!-~]{200,}\s?")  # such as base64: no word or usual URL is this long
_SENTENCE_END = re.compile(r"[.!?…؟।][\"'”’)*]*\s+|[。！？]+[」』”）]*\s*|\n\s*")


class Said(NamedTuple):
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


@dataclass(frozen=True)
class Passages:
    """Keeps to message boundaries, and cuts long messages at sentence ends.

    The user's words are cut finer, so that a fact dropped in passing gets a vector of its own.
    """

    tokens: int = 96
    user_tokens: int = 24

    def __post_init__(self) -> None:
        check_count(self.tokens, "tokens", 8)
        check_count(self.user_tokens, "user_tokens", 8)

    def cut(self, messages: Sequence[Said], count: Counter) -> Iterator[Passage]:
        for message in messages:
            target = self.user_tokens if kind_of(message.role) == "user" else self.tokens
            for start, stop in _gather(_sentences(message.text, max(self.tokens, target), count), target):
                if not message.text[start:stop].isspace():
                    yield (Span(message.place, start, stop),)


@dataclass(frozen=True)
class Windows:
    """The Raw-RAG paper's sliding windows over a session's transcript, in tiktoken tokens."""

    tokens: int = 256
    overlap: int = 32
    encoding: str = DEFAULT_ENCODING

    def __post_init__(self) -> None:
        if check_count(self.overlap, "overlap", 0) + 8 > check_count(self.tokens, "tokens", 8):
            raise InputError("A window must be at least 8 tokens longer than its overlap.")

    def cut(self, messages: Sequence[Said], skip: int = 0) -> Iterator[Passage]:
        """Windows over one session's messages, leaving out the first `skip` characters."""
        stream = [span for at, said in enumerate(messages) for span in self._tokens(said, 0 if at else skip)]
        starts = set()
        for first in range(0, max(len(stream) - self.overlap, 1), self.tokens - self.overlap):
            groups = (list(group) for _, group in itertools.groupby(stream[first : first + self.tokens], _place))
            spans = (Span(group[0].place, group[0].start, group[-1].stop) for group in groups)
            window = tuple(span for span in spans if span.start < span.stop)
            if window and window[0][:2] not in starts:
                starts.add(window[0][:2])
                yield window

    def _tokens(self, message: Said, skip: int) -> Iterator[Span]:
        """A span for each token. Those of the speaker's label take up room and cover no text."""
        tokenizer = encoding(self.encoding)
        if message.text and not skip:
            yield from [Span(message.place, 0, 0)] * len(tokenizer.encode_ordinary(f"{message.name or message.role}:"))
        for start in range(skip, len(message.text), _LONGEST_RUN):
            run = message.text[start : start + _LONGEST_RUN]
            _, offsets = tokenizer.decode_with_offsets(tokenizer.encode_ordinary(run))
            for begin, end in itertools.pairwise([*offsets, len(run)]):
                yield Span(message.place, start + begin, start + end)


Chunker = Passages | Windows


def _place(span: Span) -> int:
    return span.place


def _sentences(text: str, limit: int, count: Counter) -> Iterator[tuple[int, int]]:
    """Where each sentence ends, and its tokens."""
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    for start, stop in itertools.pairwise([0, *ends, len(text)]):
        if start < stop:
            yield from _fitting(text, start, stop, limit, count)


def _fitting(text: str, start: int, stop: int, limit: int, count: Counter) -> Iterator[tuple[int, int]]:
    """Halves a sentence, at a space if one is near, until its parts fit."""
    if stop - start <= _LONGEST_RUN and _BLOB.fullmatch(text, start, stop):
        # Slow to count, and never more than a token for each character and two for the space before it.
        yield from ((min(at + limit - 2, stop), limit) for at in range(start, stop, limit - 2))
        return
    if stop - start <= min(_LONGEST_RUN, 12 * limit):
        tokens = count(text[start:stop])
        if tokens <= limit or stop - start == 1:
            yield stop, tokens
            return
    middle = (start + stop) // 2
    middle = text.rfind(" ", max((start + middle) // 2, middle - 100), middle) + 1 or middle
    yield from _fitting(text, start, middle, limit, count)
    yield from _fitting(text, middle, stop, limit, count)


def _gather(sentences: Iterator[tuple[int, int]], target: int) -> Iterator[tuple[int, int]]:
    """Joins sentences while they stay within the target. A few words never stand alone."""
    start = stop = size = 0
    few = min(8, target // 3)
    for end, tokens in sentences:
        if size >= few and size + tokens > target + few * (tokens < few):
            yield start, stop
            start, size = stop, 0
        stop, size = end, size + max(tokens, 1)
    if start < stop:
        yield start, stop
