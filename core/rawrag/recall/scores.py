"""Small steps on arrays of scores."""

import numpy as np

from rawrag.index.columns import Ints
from rawrag.models.vectors import Floats


def best(values: Floats, count: int) -> Ints:
    """The positions of the largest, in no order."""
    return np.argpartition(-values, count)[:count] if len(values) > count else np.arange(len(values))


def share_of_best(values: Floats) -> Floats:
    values /= max(values.max(initial=0), 1e-6)
    return values
