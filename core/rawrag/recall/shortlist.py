"""Picks the few hundred passages that are worth the ranking's time."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rawrag.index.columns import Ints, Mask
from rawrag.index.postings import spread
from rawrag.models.vectors import Floats
from rawrag.recall.arrays import best, distinct, share_of_best
from rawrag.recall.matches import FEW_PASSAGES, Matches

OF_THE_USER, OF_OTHERS, OF_FACTS = 240, 64, 96
OWN, PROMPT, REPLY = range(3)
NOTABLE = 768  # passages, among which the facts that a task rests on are sought


class Shortlist:
    """`numbers` are its passages, in order. Each other array has an entry for each of them."""

    def __init__(self, matches: Matches) -> None:
        self.matches, self.query, self.corpus, self.columns = matches, matches.query, matches.corpus, matches.columns
        self.words = matches.words
        self.known: dict[object, Any] = {}  # the signals so far
        self.rough = _rough_score(matches)
        own, others = (np.flatnonzero(self.corpus.allowed & each) for each in (matches.by_user, ~matches.by_user))
        chosen = [among[best(self.rough[among], most)] for among, most in ((own, OF_THE_USER), (others, OF_OTHERS))]
        self._usual_need = 0.0, 1.0
        self.numbers: Ints = distinct(*chosen, self._likely_facts(own))
        self.by_user: Mask = matches.by_user[self.numbers]
        self.first: Ints = self.columns.first[self.numbers]
        self.previous: Ints = self.columns.previous[self.numbers]
        self.following: Ints = self.corpus.columns.next[self.numbers]
        self.prompt: Ints = self.columns.previous[self.first]  # the last passage of the message before, or -1

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def embedded(self) -> Mask:
        mask: Mask = self.columns.embedded[self.numbers]
        return mask

    @cached_property
    def needed(self) -> Floats:
        """How like each is to the facts that the query rests on, in deviations above the user's usual fact."""
        if self.query.needs is None:
            return np.zeros(len(self), np.float32)
        mean, deviation = self._usual_need
        values: Floats = (self.corpus.products(self.numbers, self.query.needs) - mean) / deviation * self.embedded
        return values

    @cached_property
    def message_cosines(self) -> list[Floats]:
        return self.over_messages(np.maximum, self.matches.cosine)

    @cached_property
    def message_keywords(self) -> list[Floats]:
        held = np.concatenate(self.over_messages(np.bitwise_or, self.words.held))
        return list(share_of_best(self.words.weight_of(held)).reshape(-1, len(self)))

    def over_messages(self, combine: np.ufunc, values: NDArray[Any]) -> list[NDArray[Any]]:
        """All passages' values, combined over each one's OWN message, its PROMPT, and the REPLY to it."""
        passages, starts, which = self._messages
        return list(np.append(combine.reduceat(values[passages], starts), values[:1] * 0)[which])

    def over_sittings(self, combine: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """The same over that day of its session."""
        sitting = self.columns.sitting
        combined = np.zeros(sitting.max() + 1, values.dtype)
        combine.at(combined, sitting[self._matching], values[self._matching])
        return combined[sitting[self.numbers]]

    @cached_property
    def _matching(self) -> Ints:
        return np.flatnonzero((self.matches.cosine[:-1] > 1) | (self.words.held[:-1] > 0))

    @cached_property
    def _messages(self) -> tuple[Ints, Ints, Ints]:
        """The passages of those messages, where each message begins among them, and which is whose."""
        starts, ends = self.columns.message_starts, self.columns.message_ends
        own = starts.searchsorted(self.first)
        neighbours = np.array([self.prompt, self.columns.next[ends[own] - 1]])
        wanted = np.array([own, *starts.searchsorted(neighbours, "right") - 1])
        read = distinct(wanted[wanted >= 0])
        counts = ends[read] - starts[read]
        which = np.where(wanted < 0, -1, read.searchsorted(wanted))
        return spread(starts[read], counts)[1], counts.cumsum() - counts, which

    def _likely_facts(self, own: Ints) -> Ints:
        own = own[self.columns.embedded[own]]
        if self.query.needs is None or not len(own):
            return own[:0]
        lasting = np.maximum(self.corpus.logit("fact", own), self.corpus.logit("instruction", own)).clip(-6, 2) / 2
        notable = best(lasting + self.rough[own] / 2, NOTABLE)
        products = self.corpus.products(own[notable], self.query.needs)
        # A short history's mean and spread lean on those of unrelated text.
        count, usual = len(products), float(np.sqrt(np.vecdot(self.query.needs, self.query.needs) / self.corpus.width))
        mean = float(products.sum()) / count
        deviation = (
            (float(np.square(products - mean).sum()) + FEW_PASSAGES * usual**2) / (count + FEW_PASSAGES)
        ) ** 0.5
        self._usual_need = mean, deviation
        return own[notable[best(products / deviation + lasting[notable], OF_FACTS)]]


def _rough_score(matches: Matches) -> Floats:
    """A passage's own match, and some of its neighbours'."""
    own = matches.cosine + 3 * matches.words.bm25
    before, after = own[matches.columns.previous], own[matches.corpus.columns.next]
    score: Floats = own[:-1] + 0.5 * np.maximum(before, after) - 2 * matches.routine
    for in_time in (matches.in_period, matches.about_period):
        if in_time is not None:
            score += 3 * in_time.astype(np.float32)
    return score
