"""Keeps repeats of one remark from filling the budget."""

import re

import numpy as np

from rawrag.pool import Mask, Pool

MOST_REPEATS = 4
SAME_COSINE = 0.92
_REMEMBERED = 256  # offers, which is more than most budgets take
_PARTICULARS = re.compile(r"\d+|(?<=[^\W\d] )[A-Z]\w+|\bnot?\b|n['’]t\b|\bnever\b")


class Repeats:
    """Two passages are repeats if they are very alike, and have the same numbers, names and negations."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.left: Mask = pool.allowed.copy()
        self._offered: dict[tuple[str, ...], list[int]] = {}

    def admits(self, number: int, text: str) -> bool:
        """Whether this passage may be offered. If not, its exact copies are struck too, however many there are."""
        if not self.left[number]:
            return False
        peers = self._offered.setdefault(tuple(_PARTICULARS.findall(text)), [])
        if number in peers:
            return True
        if len(peers) >= MOST_REPEATS:
            wording, vectors = self.pool.columns.wording, self.pool.vectors(np.array([*peers, number]))
            alike = (vectors[:-1] @ vectors[-1] >= SAME_COSINE) | (wording[peers] == wording[number])
            if np.count_nonzero(alike) >= MOST_REPEATS:
                self.left &= wording != wording[number]
                return False
        if len(peers) < _REMEMBERED:
            peers.append(number)
        return True
