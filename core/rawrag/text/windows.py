"""The chunker of the paper preset."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rawrag.errors import InputError
from rawrag.messages import check_count
from rawrag.text.chunker import LONGEST_RUN, Chunker, ChunkInput, Passage, Span
from rawrag.text.tokens import DEFAULT_ENCODING, Counter, encoding, exact_counter


@dataclass(frozen=True)
class Windows(Chunker):
    """The Raw-RAG paper's sliding windows over a session's transcript, in tiktoken tokens."""

    crosses_messages: ClassVar[bool] = True

    tokens: int = 256
    overlap: int = 32
    encoding: str = DEFAULT_ENCODING

    def __post_init__(self) -> None:
        if check_count(self.overlap, "overlap", 0) + 8 > check_count(self.tokens, "tokens", 8):
            raise InputError("A window must be at least 8 tokens longer than its overlap.")

    def cut(self, messages: Sequence[ChunkInput], count: Counter, skip: int = 0) -> Iterator[Passage]:
        stream = [span for at, said in enumerate(messages) for span in self._tokens(said, 0 if at else skip)]
        starts = set()
        for first in range(0, max(len(stream) - self.overlap, 1), self.tokens - self.overlap):
            groups = (list(group) for _, group in itertools.groupby(stream[first : first + self.tokens], _place))
            spans = (Span(group[0].place, group[0].start, group[-1].stop) for group in groups)
            window = tuple(span for span in spans if span.start < span.stop)
            if window and window[0][:2] not in starts:
                starts.add(window[0][:2])
                yield window

    def text(self, passage: Passage, messages: Mapping[int, ChunkInput]) -> str:
        parts = ((messages[place], start, stop) for place, start, stop in passage)
        return "\n".join(f"{each.name or each.role}: {each.text[start:stop]}" for each, start, stop in parts)

    def counter(self) -> Counter:
        return exact_counter(self.encoding)

    def _tokens(self, message: ChunkInput, skip: int) -> Iterator[Span]:
        """A span for each token. Those of the speaker's label take up room and cover no text."""
        tokenizer = encoding(self.encoding)
        if message.text and not skip:
            yield from [Span(message.place, 0, 0)] * len(tokenizer.encode_ordinary(f"{message.name or message.role}:"))
        for start in range(skip, len(message.text), LONGEST_RUN):
            run = message.text[start : start + LONGEST_RUN]
            _, offsets = tokenizer.decode_with_offsets(tokenizer.encode_ordinary(run))
            for begin, end in itertools.pairwise([*offsets, len(run)]):
                yield Span(message.place, start + begin, start + end)


def _place(span: Span) -> int:
    return span.place
