"""Keeps repeats of one remark from filling the budget."""

import re
from collections import Counter

import numpy as np

from rawrag.pool import Mask, Pool

MOST_REPEATS = 4
SAME_COSINE = 0.92
_REMEMBERED = 256  # offers, which is more than most budgets take
# Letters beyond ASCII count too: to an English embedder, all texts in a script that it can't read are alike.
_PARTICULARS = re.compile(r"\d+|(?<=[^\W\d] )[A-Z]\w+|\bnot?\b|n['’]t\b|\bnever\b|[^\W\x00-\x7f]+")


class Repeats:
    """Two passages are repeats if they have the same words, or are very alike in all but their particulars."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.left: Mask = pool.allowed.copy()
        self._wordings: Counter[int] = Counter()
        self._offered: list[int] = []
        self._vectors = np.empty((_REMEMBERED, pool.width), np.float32)

    def admits(self, number: int) -> bool:
        """Whether this passage may be offered. If not, its exact copies are struck too, however many there are."""
        if not self.left[number] or number in self._offered:
            return bool(self.left[number])
        wording, vector = self.pool.columns.wording, self.pool.vectors(np.array([number]))[0]
        self._wordings[wording.item(number)] += 1
        alike = (self._vectors[: len(self._offered)].dot(vector) >= SAME_COSINE).nonzero()[0]
        if self._wordings[wording.item(number)] > MOST_REPEATS:
            # The latest copy stays: it may be what undoes a change.
            copies = np.flatnonzero(self.left & (wording == wording[number]))[::-1]
            self.left[copies] = False
            self.left[copies[self.pool.columns.time[copies].argmax()]] = True
            return bool(self.left[number])
        if self._many_agree(number, alike.tolist()):
            self.left &= wording != wording[number]
            return False
        if len(self._offered) < _REMEMBERED:
            self._vectors[len(self._offered)] = vector
            self._offered.append(number)
        return True

    def _many_agree(self, number: int, alike: list[int]) -> bool:
        """Numbers, names and negations make a remark another one, however alike the rest is."""
        if len(alike) < MOST_REPEATS:
            return False
        own = self._particulars(number)
        return sum(self._particulars(self._offered[at]) == own for at in alike[-4 * MOST_REPEATS :]) >= MOST_REPEATS

    def _particulars(self, number: int) -> list[str]:
        return [found for piece in self.pool.pieces(number) for found in _PARTICULARS.findall(piece.text)]
