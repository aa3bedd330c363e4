"""How each passage matches one query: the few measures that are cheap enough to take of a whole history."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rawrag.index.columns import Ints, Mask
from rawrag.models.vectors import Floats
from rawrag.recall import times
from rawrag.recall.corpus import Corpus
from rawrag.recall.query import Query
from rawrag.text import keywords

Bits = NDArray[np.uint32]

MOST_TERMS = 32  # one bit each
SHORT_HISTORY = 500  # passages
MOST_SLIPS = 2
FEW_VERBATIM = 8  # passages that hold all of a query, up to which it singles them out
LEAST_WEIGHT = 0.3  # added to a query's, so that holding all of a query of common words says little
SATURATION, LENGTH_NORM = 1.2, 0.6  # BM25's k1 and b
USUAL_SPREAD, FEW_PASSAGES = 0.1, 20  # a short history's spread leans on these
_BYTE_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little").astype(np.float32)


class Matches:
    """Each measure has an entry for each passage, and last a zero, so that -1 can stand for no passage."""

    def __init__(self, query: Query, corpus: Corpus) -> None:
        self.query, self.corpus, self.columns = query, corpus, corpus.columns
        self.by_user = corpus.columns.by_user
        self._compare_vectors()
        self._find_terms()
        if query.is_of_a_time_alone:
            self.cosine /= 4

    def weight_of(self, held: Bits) -> Floats:
        """Of those terms, as a share of all the query's terms."""
        total = np.zeros(len(held), np.float32)
        for first in range(0, len(self._weights), 8):
            weights = self._weights[first : first + 8] / self.query_weight
            total += (_BYTE_BITS[:, : len(weights)] @ weights).take((held >> first).astype(np.uint8))
        return total

    @cached_property
    def singled_out(self) -> Ints:
        """By a rare word or a number. Such a passage is no mere echo or routine, however many look like it."""
        few = self.verbatim[: FEW_VERBATIM * (len(self.verbatim) <= FEW_VERBATIM)]
        return few[self.corpus.allowed[few]] if self.query.is_particular else few[:0]

    @cached_property
    def routine(self) -> Floats:
        routine = self.columns.routine.copy() if len(self.singled_out) else self.columns.routine
        routine[self.singled_out] = 0
        return routine

    @cached_property
    def in_period(self) -> Mask | None:
        return times.said_in(self.corpus, self.query.said_in) if self.query.said_in else None

    @cached_property
    def about_period(self) -> Floats | None:
        return times.about(self.corpus, self.query.about, self.query.now) if self.query.about else None

    def _compare_vectors(self) -> None:
        """`cosine` is in deviations above the mean. Times `to_closeness`, it is 1 for the query itself."""
        self.cosine: Floats = np.zeros(self.corpus.size + 1, np.float32)
        self.to_closeness = 0.0
        if self.query.vector is None or not (count := int(np.count_nonzero(self.columns.embedded))):
            return
        # Taking the history's mean away keeps passages that are near to everything from being near to this.
        vector = self.query.vector - self.corpus.mean_vector
        products = self.corpus.cosines(vector)
        mean = float(products.sum()) / (count + 2)
        products -= mean
        products *= self.columns.embedded  # one without a vector is average
        itself = max(float(vector @ self.query.vector) - mean, 0.01)
        variance = (float(np.square(products).sum()) + FEW_PASSAGES * (USUAL_SPREAD * itself) ** 2) / (
            count + FEW_PASSAGES
        )
        np.divide(products, variance**0.5, out=self.cosine[:-1])
        self.to_closeness = variance**0.5 / itself

    def _find_terms(self) -> None:
        """`bm25` is a share of the best. `held` has a bit for each of the query's terms that the passage holds."""
        size = self.corpus.size
        terms = keywords.search_terms(self.query.searched, short_history=size < SHORT_HISTORY)
        missing = self.corpus.frequencies(terms) == 0
        if missing.any() and len(meant := self._meant(terms[missing])):
            terms = np.union1d(terms, meant)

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
        bits, holders, repeats = bits[which][kept], holders[kept], repeats[kept]
        self._weights = np.log1p((size - counts[found] + 0.5) / (counts[found] + 0.5)).astype(np.float32)
        # A term that nothing holds counts too, so that a stray match isn't the whole query.
        unheld = np.count_nonzero(missing) * (len(terms) == len(missing))
        self.query_weight = float(self._weights.sum() + unheld * np.log1p(size) + LEAST_WEIGHT)
        lengths = self.columns.terms[holders] / self.columns.usual_terms
        scores = self._weights[bits] * repeats / (repeats + SATURATION * (1 - LENGTH_NORM + LENGTH_NORM * lengths))
        self.bm25 = share_of_best(np.bincount(holders, scores, size + 1).astype(np.float32))
        self.held: Bits = np.bincount(holders, np.exp2(bits), size + 1).astype(np.uint32)
        whole = holders[bits == 0] if not missing.any() else holders[:0]
        self.verbatim: Ints = whole[self.held[whole] == 2 ** len(found) - 1]  # the passages that hold every term

    def _meant(self, missing: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """The history's terms that are one slip away from a word that neither it nor the dictionary has."""
        slips = [word for word in self.query.rare_words if keywords.stem_term(word) in missing][:MOST_SLIPS]
        guesses = np.concatenate([missing[:0], *map(keywords.respellings, slips)])
        return guesses[self.corpus.frequencies(guesses) > 0] if slips else guesses


def best(values: Floats, count: int) -> Ints:
    """The positions of the largest, in no order."""
    return np.argpartition(-values, count)[:count] if len(values) > count else np.arange(len(values))


def share_of_best(values: Floats) -> Floats:
    values /= max(values.max(initial=0), 1e-6)
    return values
