"""What is offered to a budget."""

from typing import NamedTuple

from rawrag.recall.corpus import Piece

CERTAIN = 1.0  # the score of what goes in ahead of the ranking


class Candidate(NamedTuple):
    """Pieces of history that are offered together."""

    pieces: list[Piece]
    score: float
    passage: int = -1  # its number in the corpus, if it has one
    signals: dict[str, float] | None = None
    divisible: bool = False  # whether some of its pieces may go in without the rest
    core: list[Piece] | None = None  # the part that matters most, for when the whole doesn't fit
    tied: bool = False  # whether it is a correction with what it corrects, and so one hit

    @property
    def standing(self) -> bool:
        return all(piece.standing for piece in self.pieces)
