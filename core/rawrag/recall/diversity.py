"""Keeps repeats of one remark from filling the budget."""

import re

import numpy as np

from rawrag.index.columns import Ints, Mask
from rawrag.recall.corpus import Corpus

MOST_REPEATS = 4
SAME_COSINE = 0.92
_REMEMBERED = 256  # offers, which is more than most budgets take
# Letters beyond ASCII count too: to an English embedder, all texts in a script that it can't read are alike.
_PARTICULARS = re.compile(r"\d+|(?<=[^\W\d] )[A-Z]\w+|\bnot?\b|n['’]t\b|\bnever\b|[^\W\x00-\x7f]+")


class Repeats:
    """Two passages are repeats if they have the same words, or are very alike in all but their particulars."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.left: Mask = corpus.allowed.copy()
        self._wordings: dict[int, int] = {}
        self._offered: set[int] = set()
        self._seen: Ints = np.zeros(0, np.int64)
        self._alike: dict[int, list[int]] = {}  # only for those with many

    def prepare(self, numbers: Ints) -> None:
        """For the passages that are offered next."""
        self._seen = np.concatenate([self._seen[:_REMEMBERED], numbers])
        alike = self.corpus.likeness(numbers, self._seen) >= SAME_COSINE
        for row in np.flatnonzero(alike.sum(axis=1) > MOST_REPEATS).tolist():
            self._alike[numbers.item(row)] = list(dict.fromkeys(self._seen[alike[row]].tolist()))

    def admits(self, number: int) -> bool:
        """Whether this passage may be offered. If not, its exact copies are struck too, however many there are."""
        if not self.left[number] or number in self._offered:
            return bool(self.left[number])
        wordings = self.corpus.columns.wording
        wording = wordings.item(number)
        self._wordings[wording] = copies = self._wordings.get(wording, 0) + 1
        if copies > MOST_REPEATS:
            # The latest copy stays: it may be what undoes a change.
            rest = np.flatnonzero(self.left & (wordings == wording))[::-1]
            self.left[rest] = False
            self.left[rest[self.corpus.columns.time[rest].argmax()]] = True
            return bool(self.left[number])
        if number in self._alike and self._many_agree(number):
            self.left &= wordings != wording
            return False
        self._offered.add(number)
        return True

    def _many_agree(self, number: int) -> bool:
        """Numbers, names and negations make a remark another one, however alike the rest is."""
        alike = [other for other in self._alike[number] if other in self._offered][-4 * MOST_REPEATS :]
        theirs = [_particulars(self.corpus, other) for other in alike if len(alike) >= MOST_REPEATS]
        return theirs.count(_particulars(self.corpus, number)) >= MOST_REPEATS


def _particulars(corpus: Corpus, number: int) -> list[str]:
    return [found for piece in corpus.pieces(number) for found in _PARTICULARS.findall(piece.text)]
