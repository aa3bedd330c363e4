"""The quick steps on arrays agree with NumPy's own."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rawrag.index.postings import edges
from rawrag.recall.arrays import distinct

arrays = st.lists(st.integers(-3, 9), max_size=12).map(lambda values: np.array(values, np.int64))


@settings(derandomize=True, deadline=None)
@given(arrays, arrays)
def test_distinct_values_and_their_counts(first, second):
    both = np.sort(np.concatenate([first, second]))
    values, counts = np.unique(both, return_counts=True)
    assert distinct(first, second).tolist() == values.tolist()
    assert np.diff(edges(both)).tolist() == counts.tolist()
