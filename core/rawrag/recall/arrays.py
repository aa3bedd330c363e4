"""Small steps on arrays, which a recall takes many times."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rawrag.index.columns import Ints
from rawrag.models.vectors import Floats


def best(values: Floats, count: int) -> Ints:
    """The positions of the largest, in no order."""
    return (-values).argpartition(count)[:count] if len(values) > count else np.arange(len(values))


def share_of_best(values: Floats) -> Floats:
    values /= max(values.max(initial=0), 1e-6)
    return values


def edges(ordered: NDArray[Any]) -> Ints:
    """Where each stretch of equal values begins, and last where the last one ends."""
    differs = np.ones(len(ordered) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=differs[1:-1])
    return differs.nonzero()[0]


def distinct(*parts: Ints) -> Ints:
    """In order. `np.unique` takes several times as long."""
    values = np.concatenate(parts)
    values.sort()
    found: Ints = values[edges(values)[:-1]]
    return found
