"""Makes the rows of passages from the text of messages."""

from collections.abc import Iterable
from typing import NamedTuple

from rawrag.messages import encodable, kind_of
from rawrag.store import passages
from rawrag.store.log import StoredMessage
from rawrag.text import keywords
from rawrag.text.chunker import ChunkInput, Passage


class Cut(NamedTuple):
    """A passage, ready to be stored."""

    spans: Passage
    terms: bytes
    rank: int


def with_terms(cut: Iterable[Passage], said: dict[int, ChunkInput]) -> list[Cut]:
    return [
        Cut(
            spans,
            keywords.terms(" ".join(said[place].text[start:stop] for place, start, stop in spans)),
            passages.USERS_WORDS if kind_of(said[spans[0].place].role) == "user" else passages.OTHERS_WORDS,
        )
        for spans in cut
    ]


def chunk_input(record: StoredMessage) -> ChunkInput:
    return ChunkInput(record.place, record.role, record.name, encodable(record.content))
