"""A mean in percent, with its 95% bootstrap interval."""

from collections.abc import Sequence
from typing import Any

import numpy as np

RESAMPLES = 2000


def percent(name: str, scores: Sequence[float]) -> dict[str, Any]:
    """`name` and `name_interval`, from one score for each question. Seeded, so the same scores give the same ends."""
    if not scores:
        return {name: None, f"{name}_interval": None}
    # Drawing how often each distinct score comes up is the same as resampling, and far quicker.
    values, counts = np.unique(scores, return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(scores), counts / len(scores), size=RESAMPLES)
    ends = np.percentile(draws @ values / len(scores), [2.5, 97.5])
    return {
        name: round(100 * float(np.mean(scores)), 2),
        f"{name}_interval": [round(100 * e, 2) for e in ends.tolist()],
    }
