"""Which passages hold which terms."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Chooser = Callable[[Ints], NDArray[np.bool_]]
Segments = tuple[NDArray[np.uint64], ...]
"""Sorted runs of `term << 32 | passage`, one entry for each occurrence. Never changed once made."""

_GROWTH = 8  # each run is at least this many times longer than the next, so there are few and merges are rare
RARE = 3  # occurrences: said once, and echoed once or twice
_NONE = np.empty(0, np.int64)


def run_of(terms: NDArray[np.uint32], holders: NDArray[np.uint32]) -> NDArray[np.uint64]:
    run = terms.astype(np.uint64)
    run <<= np.uint64(32)
    run |= holders
    run.sort()
    return run


def extended(segments: Segments, run: NDArray[np.uint64]) -> Segments:
    kept = list(segments)
    while kept and len(kept[-1]) < _GROWTH * len(run):
        run = np.concatenate([kept.pop(), run])
        run.sort(kind="stable")  # which merges sorted halves in one pass
    return (*kept, run) if len(run) else segments


def lookup(segments: Segments, terms: NDArray[np.uint32], wanted: Chooser) -> tuple[Ints, Ints]:
    """The occurrences of those terms that `wanted` picks by their counts, as the term's position and the passage."""
    ranges = [_ranges(run, terms) for run in segments]
    chosen = wanted(sum((stops - starts for starts, stops in ranges), np.zeros(len(terms), np.int64)))
    found = [
        _spread(run, starts, (stops - starts) * chosen) for run, (starts, stops) in zip(segments, ranges, strict=True)
    ]
    which, holders = map(np.concatenate, zip((_NONE, _NONE), *found, strict=True))
    return which, holders


def rarity_changes(segments: Segments, run: NDArray[np.uint64]) -> tuple[Ints, Ints]:
    """The passages that gain a rare term when the run is added, and those that lose one; each once for every term."""
    of_entry = (run >> np.uint64(32)).astype(np.uint32)
    starts = np.flatnonzero(np.concatenate([[len(run) > 0], of_entry[1:] != of_entry[:-1]]))
    added = np.diff(starts, append=len(run))
    before = np.zeros(len(starts), np.int64)

    def no_longer_rare(counts: Ints) -> NDArray[np.bool_]:
        before[:] = counts
        return (counts <= RARE) & (counts + added > RARE)

    _, losers = lookup(segments, of_entry[starts], no_longer_rare)
    return _spread(run, starts, added * (before + added <= RARE))[1], losers


def _ranges(run: NDArray[np.uint64], terms: NDArray[np.uint32]) -> tuple[Ints, Ints]:
    lowest = terms.astype(np.uint64) << np.uint64(32)
    return run.searchsorted(lowest), run.searchsorted(lowest | np.uint64(0xFFFFFFFF), "right")


def _spread(run: NDArray[np.uint64], starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    which = np.arange(len(starts)).repeat(counts)
    entries = run[np.arange(len(which)) + (starts - counts.cumsum() + counts)[which]]
    return which, entries.astype(np.uint32).astype(np.int64)
