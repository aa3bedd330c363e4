"""How each passage matches one query: the measures that several signals share."""

from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rawrag.index.postings import Ints
from rawrag.models.vectors import Floats
from rawrag.recall.corpus import Corpus, Mask
from rawrag.recall.query import Query
from rawrag.text import keywords

Bits = NDArray[np.uint32]
T = TypeVar("T", bound=np.generic)

MOST_TERMS = 32  # one bit each
SHORT_HISTORY = 500  # passages
SATURATION, LENGTH_NORM = 1.2, 0.6  # BM25's k1 and b
USUAL_SPREAD, USUAL_PASSAGES = 0.1, 20  # a short history's statistics lean on these
FAMILIAR = 0.33, 0.53  # the closeness at which a subject begins to be familiar, and at which it plainly is
_BYTE_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little").astype(np.float32)


class Matches:
    """Each measure has an entry for each passage, and is worked out when first asked for."""

    def __init__(self, query: Query, corpus: Corpus) -> None:
        self.query, self.corpus, self.columns = query, corpus, corpus.columns
        self.embedded: Mask = self.columns.embedded == 1
        self._embedded_count = int(np.count_nonzero(self.embedded))
        self.by_user = corpus.said_by("user")
        self.known: dict[object, Any] = {}  # the signals so far
        self._find_terms()

    @cached_property
    def cosine(self) -> Floats:
        """In standard deviations above the mean."""
        return self.standardised(self._nearness[0])

    @cached_property
    def closeness(self) -> Floats:
        """0 for the usual passage and 1 for the query itself, which means much the same whatever the embedder."""
        of_passages, of_itself = self._nearness
        return of_passages / max(of_itself, 0.01)

    @cached_property
    def familiarity(self) -> float:
        """From 0, if nothing that the user said is near the query, to 1. Keywords alone find only what is named."""
        own = self.by_user & self.embedded & self.corpus.allowed
        if self.query.vector is None or not own.any():
            return 1
        return float(np.interp(self.closeness[own].max(), FAMILIAR, (0, 1)))

    def towards(self, vector: Floats) -> tuple[Floats, float]:
        """Each passage's product with the vector, less their mean; and that mean. One without a vector is average."""
        products = self.corpus.cosines(vector)
        mean = float(products.sum()) / max(self._embedded_count, 1)
        products -= mean
        products *= self.embedded
        return products, mean

    def standardised(self, values: Floats) -> Floats:
        variance = (np.square(values).sum() + USUAL_PASSAGES * USUAL_SPREAD**2) / (
            self._embedded_count + USUAL_PASSAGES
        )
        return values / float(np.sqrt(variance))

    @cached_property
    def bm25(self) -> Floats:
        """As a share of the best."""
        lengths = self.columns.terms[self._holders] / max(self.columns.terms.sum() / self.corpus.size, 1)
        damping = SATURATION * (1 - LENGTH_NORM + LENGTH_NORM * lengths)
        scores = self._weights[self._terms] * self._repeats / (self._repeats + damping)
        return share_of_best(np.bincount(self._holders, scores, self.corpus.size).astype(np.float32))

    @cached_property
    def held(self) -> Bits:
        """A bit for each of the query's terms that the passage holds."""
        return np.bincount(self._holders, np.exp2(self._terms), self.corpus.size).astype(np.uint32)

    def coverage(self, held: Bits) -> Floats:
        """The weight of the terms held, as a share of the best."""
        total = np.zeros(len(held), np.float32)
        for first in range(0, len(self._weights), 8):
            weights = self._weights[first : first + 8]
            total += (_BYTE_BITS[:, : len(weights)] @ weights).take((held >> first).astype(np.uint8))
        return share_of_best(total)

    @cached_property
    def message_starts(self) -> Ints:
        """The first passage of each message that has one, and last the corpus's size."""
        message = self.columns.message
        return np.concatenate([[0], np.flatnonzero(message[1:] != message[:-1]) + 1, [self.corpus.size]])

    @cached_property
    def message(self) -> Ints:
        """Which of those messages each passage is in."""
        return np.arange(len(self.message_starts) - 1).repeat(np.diff(self.message_starts))

    @cached_property
    def prompt(self) -> Ints:
        """The last passage of the message before, or -1."""
        return self.columns.previous[self.message_starts[:-1]][self.message]

    @cached_property
    def message_terms(self) -> Ints:
        """For each message."""
        return np.add.reduceat(self.columns.terms, self.message_starts[:-1])

    @cached_property
    def asks(self) -> Mask:
        return (self.columns.marks & keywords.QUESTION).astype(bool)

    @cached_property
    def _nearness(self) -> tuple[Floats, float]:
        """Of each passage to the query, and of the query to itself."""
        if self.query.vector is None or not self._embedded_count:
            return np.zeros(self.corpus.size, np.float32), 1
        # Taking the history's mean away keeps passages that are near to everything from being near to this.
        vector = self.query.vector - self.corpus.vector_sum / np.float32(self._embedded_count + 10 * USUAL_PASSAGES)
        products, mean = self.towards(vector)
        return products, float(vector @ self.query.vector) - mean

    def _find_terms(self) -> None:
        size = self.corpus.size
        terms = keywords.search_terms(self.query.text, short_history=size < SHORT_HISTORY)

        def rarest(counts: Ints) -> Mask:
            """Common terms say little and cost much. The rarest is always read."""
            order = np.argsort(counts, kind="stable")
            order = order[counts[order] > 0][:MOST_TERMS]
            chosen = np.zeros(len(counts), bool)
            chosen[order[counts[order] <= max(size // 5, 100)]] = chosen[order[:1]] = True
            return chosen

        which, holders = self.corpus.occurrences(terms, rarest)
        pairs, repeats = np.unique(which * size + holders, return_counts=True)
        which, holders = np.divmod(pairs, size)
        counts = np.bincount(which, minlength=len(terms))
        found = np.flatnonzero(counts)
        found = found[np.argsort(counts[found], kind="stable")[:MOST_TERMS]]
        bits = np.full(len(terms), -1)
        bits[found] = np.arange(len(found))
        kept = bits[which] >= 0
        self._terms, self._holders, self._repeats = bits[which][kept], holders[kept], repeats[kept]
        self._weights = np.log1p((size - counts[found] + 0.5) / (counts[found] + 0.5)).astype(np.float32)


def at(values: NDArray[T], numbers: Ints) -> NDArray[T]:
    """The values of other passages, with zero for -1."""
    return np.concatenate([values, np.zeros(1, values.dtype)]).take(numbers)


def best(values: Floats, count: int) -> Ints:
    """The positions of the largest, in no order."""
    return np.argpartition(-values, count)[:count] if len(values) > count else np.arange(len(values))


def share_of_best(values: Floats) -> Floats:
    values /= max(values.max(), 1e-6)
    return values
