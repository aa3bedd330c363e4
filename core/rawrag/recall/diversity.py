"""Keeps repeats of one remark from filling the budget."""

import functools
import re
from collections import Counter

import numpy as np

from rawrag.models.vectors import Floats
from rawrag.recall.corpus import Corpus, Mask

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
        self._wordings: Counter[int] = Counter()
        self._offered: list[int] = []
        self._vectors = np.empty((_REMEMBERED, corpus.width), np.float32)
        self._particulars = functools.cache(functools.partial(_particulars, corpus))

    def admits(self, number: int) -> bool:
        """Whether this passage may be offered. If not, its exact copies are struck too, however many there are."""
        if not self.left[number] or number in self._offered:
            return bool(self.left[number])
        wordings = self.corpus.columns.wording
        wording, vector = wordings.item(number), self.corpus.vector(number)
        self._wordings[wording] += 1
        if self._wordings[wording] > MOST_REPEATS:
            # The latest copy stays: it may be what undoes a change.
            copies = np.flatnonzero(self.left & (wordings == wording))[::-1]
            self.left[copies] = False
            self.left[copies[self.corpus.columns.time[copies].argmax()]] = True
            return bool(self.left[number])
        if self._many_agree(number, vector):
            self.left &= wordings != wording
            return False
        if len(self._offered) < _REMEMBERED:
            self._vectors[len(self._offered)] = vector
            self._offered.append(number)
        return True

    def _many_agree(self, number: int, vector: Floats) -> bool:
        """Numbers, names and negations make a remark another one, however alike the rest is."""
        cosines = self._vectors[: len(self._offered)].dot(vector).tolist()
        alike = [other for other, cosine in zip(self._offered, cosines, strict=True) if cosine >= SAME_COSINE]
        if len(alike) < MOST_REPEATS:
            return False
        return list(map(self._particulars, alike[-4 * MOST_REPEATS :])).count(self._particulars(number)) >= MOST_REPEATS


def _particulars(corpus: Corpus, number: int) -> list[str]:
    return [found for piece in corpus.pieces(number) for found in _PARTICULARS.findall(piece.text)]
