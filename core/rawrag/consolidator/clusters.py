"""Clusters by cosine similarity."""

from collections.abc import Iterator, Sequence

import numpy as np

from rawrag.index.columns import Ints, Mask
from rawrag.models.vectors import Floats

LARGEST_CELL = 3000  # rows that are all compared with each other
_BRANCHES = 16


def clusters(rows: Sequence[int], *measures: tuple[Floats, float]) -> Iterator[list[int]]:
    """Each cluster is led by the first of its rows, to which the others are near enough by every measure.

    A measure is a table of vectors with the least cosine. Since all are near the leader, no chain of small steps
    joins things that differ.
    """
    if len(rows) == 1:
        yield list(rows)
        return
    for cell in cells(np.array(rows), measures[0][0]):
        near = np.eye(len(cell), dtype=bool) | np.logical_and.reduce([_near(v[cell], least) for v, least in measures])
        free = np.ones(len(cell), bool)
        for leader in range(len(cell)):
            if free[leader]:
                members = near[leader] & free
                free &= ~members
                yield cell[members].tolist()


def cells(rows: Ints, vectors: Floats) -> Iterator[Ints]:
    """Splits many rows by k-means, keeping their order, so that the work stays near linear."""
    if len(rows) <= LARGEST_CELL:
        yield rows
        return
    import faiss

    faiss.omp_set_num_threads(1)  # its pool hangs after a fork
    branches = min(_BRANCHES, 2 * len(rows) // LARGEST_CELL)
    means = faiss.Kmeans(vectors.shape[1], branches, niter=8, seed=0, spherical=True)
    means.train(vectors[rows[:: max(1, len(rows) // (200 * branches))]])
    nearest = np.concatenate([means.assign(vectors[part])[1] for part in np.array_split(rows, branches)])
    parts = [rows[nearest == branch] for branch in np.unique(nearest)]
    if max(map(len, parts)) > 0.95 * len(rows):  # too alike to tell apart
        parts = np.array_split(rows, 2)
    for part in parts:
        yield from cells(part, vectors)


def _near(vectors: Floats, least: float) -> Mask:
    return vectors @ vectors.T >= least
