"""What goes into every context."""

from collections.abc import Iterator

from rawrag.recall.budget import Candidate
from rawrag.recall.corpus import Corpus, Piece

AHEAD = 1000.0  # the score of what goes in ahead of the ranking


def always(corpus: Corpus) -> Iterator[Candidate]:
    for index, *_ in corpus.parts:
        for position in list(index.always):
            if index.records[position].content.strip() and corpus.admits(index.records[position]):
                yield Candidate([Piece.of(index, position)], AHEAD, signals={"pinned": AHEAD})
