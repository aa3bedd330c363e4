"""Ranks by vectors alone, as the paper's recipe does."""

import numpy as np
from numpy.typing import NDArray

from rawrag.models.vectors import Floats
from rawrag.recall.candidates import Candidate
from rawrag.recall.corpus import Corpus
from rawrag.recall.query import Query


def neighbours(queries: Floats, vectors: Floats, count: int) -> tuple[Floats, NDArray[np.int64]]:
    """For each query, the cosines and row numbers of its nearest vectors."""
    import faiss

    faiss.omp_set_num_threads(1)  # its pool hangs after a fork
    cosines, rows = faiss.knn(queries, vectors, min(count, len(vectors)), metric=faiss.METRIC_INNER_PRODUCT)
    return cosines, rows


def nearest(query: Query, corpus: Corpus, count: int) -> list[Candidate]:
    numbers = np.flatnonzero(corpus.allowed & corpus.columns.embedded)
    if query.vector is None or not len(numbers):
        return []
    cosines, rows = neighbours(query.vector[None], corpus.vectors(numbers), count)
    found = zip(numbers[rows[0]].tolist(), cosines[0].tolist(), strict=True)
    return [Candidate(corpus.pieces(number), cosine, number, {"cosine": cosine}, True) for number, cosine in found]
