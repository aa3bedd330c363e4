"""Recalls tickets whole, and keeps a common fix from crowding out a rare one."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rawrag.consolidator import wording
from rawrag.consolidator.tickets.labels import without_formalities
from rawrag.index.columns import KINDS
from rawrag.models.vectors import Floats, unit
from rawrag.recall.candidates import Candidate
from rawrag.recall.corpus import Corpus
from rawrag.recall.exchanges import exchange

MOST_ALIKE = 3  # tickets of one problem and fix that go in before all others have had their turn
ALIKE = (0.6, 0.75)  # the cosines between such tickets' problems, and between their fixes
LOOKAHEAD = 400  # candidates after which those that were held back come in
_USER = KINDS.index("user")


class _Likeness(NamedTuple):
    sides: Floats  # a vector for the problem, and one for the fix
    words: frozenset[int]  # of the fix

    def adds_to(self, shown: list["_Likeness"]) -> bool:
        """As in a fold, a fix with a word of its own is never taken for another."""
        if len(shown) < MOST_ALIKE:
            return True
        near = (np.vecdot(np.array([other.sides for other in shown]), self.sides) >= ALIKE).all(axis=1)
        alike = [other.words for other in itertools.compress(shown, near)]
        return len(alike) < MOST_ALIKE or bool(self.words.difference(*alike))


def whole_tickets(ranked: Iterator[Candidate], corpus: Corpus) -> Iterator[Candidate]:
    """A problem is of no use without its fix, nor a fix without its problem."""
    offered: set[int] = set()
    held_back: list[Candidate] = []
    shown: list[_Likeness] = []
    for candidate in itertools.islice(ranked, LOOKAHEAD):
        if candidate.divisible:  # a window holds both already
            yield candidate
        elif candidate.passage in offered:
            held_back.append(candidate)
        else:
            numbers = exchange(corpus, candidate.passage, corpus.allowed)
            offered.update(numbers)
            ticket = [candidate, *(candidate._replace(pieces=corpus.pieces(at), passage=at) for at in numbers[1:])]
            likeness = _likeness(corpus, numbers)
            if likeness.adds_to(shown):
                shown.append(likeness)
                yield from ticket
            else:
                held_back += ticket
    yield from held_back
    yield from ranked


def _likeness(corpus: Corpus, numbers: list[int]) -> _Likeness:
    """A ticket of one message is both of its sides."""
    problem = [at for at in numbers if corpus.columns.kind[at] == _USER] or numbers
    fix = [at for at in numbers if at not in problem] or numbers
    text = without_formalities(" ".join(piece.text for at in fix for piece in corpus.pieces(at)))
    sides = unit(np.array([corpus.vectors(np.array(side)).sum(axis=0) for side in (problem, fix)]))
    return _Likeness(sides, wording.telling(wording.words(text)))
