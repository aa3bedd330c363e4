"""Small steps on arrays, which a recall takes many times."""

import numpy as np

from rawrag.index.columns import Ints
from rawrag.index.postings import edges
from rawrag.models.vectors import Floats


def best(values: Floats, count: int) -> Ints:
    """The positions of the largest, in no order."""
    return (-values).argpartition(count)[:count] if len(values) > count else np.arange(len(values))


def share_of_best(values: Floats) -> Floats:
    values /= max(values.max(initial=0), 1e-6)
    return values


def distinct(*parts: Ints) -> Ints:
    """In order. `np.unique` takes several times as long."""
    values = np.concatenate(parts)
    values.sort()
    found: Ints = values[edges(values)[:-1]]
    return found
