"""How each passage matches one query: the few measures that are cheap enough to take of a whole history."""

from functools import cached_property

import numpy as np

from rawrag.index.columns import Ints, Mask
from rawrag.models.vectors import Floats
from rawrag.recall import times
from rawrag.recall.corpus import Corpus
from rawrag.recall.query import Query

FEW_VERBATIM = 8  # passages that hold all of a query, up to which it singles them out
USUAL_SPREAD, FEW_PASSAGES = 0.1, 20  # a short history's spread leans on these


class Matches:
    """`cosine` has an entry for each passage, and last a zero, as the measures of `words` have."""

    def __init__(self, query: Query, corpus: Corpus) -> None:
        self.query, self.corpus, self.columns = query, corpus, corpus.columns
        self.words, self.by_user = query.words, corpus.columns.by_user
        self._compare_vectors()
        if self.words.is_of_a_time_alone:
            self.cosine /= 4

    @cached_property
    def singled_out(self) -> Ints:
        """By a rare word or a number. Such a passage is no mere echo or routine, however many look like it."""
        few = self.words.verbatim[: FEW_VERBATIM * (len(self.words.verbatim) <= FEW_VERBATIM)]
        return few[self.corpus.allowed[few]] if self.words.is_particular else few[:0]

    def singles_out(self, numbers: Ints) -> Mask:
        return np.asarray((numbers[:, None] == self.singled_out).any(axis=1))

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
        return times.about(self.corpus, self.words.about, self.query.now) if self.words.about else None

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
