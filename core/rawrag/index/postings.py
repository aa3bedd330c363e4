"""Which passages hold which terms."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rawrag.index.columns import Ints, Mask

Terms = NDArray[np.uint32]
Run = NDArray[np.uint64]
Chooser = Callable[[Ints], Mask]
Segments = tuple[Run, ...]
"""Sorted runs of `term << 32 | passage << 1`, one entry for each occurrence. The last bit marks a struck entry."""

_GROWTH = 8  # each run is at least this many times longer than the next, so there are few and merges are rare
RARE = 3  # occurrences: said once, and echoed once or twice
_NONE = np.empty(0, np.int64)


def run_of(terms: Terms, holders: Ints, counts: Ints) -> Run:
    """Each of the holders has so many of the terms, in order."""
    run = (holders << 1).astype("<u8").repeat(counts)
    terms_in(run)[:] = terms
    run.sort()
    return run


def terms_in(run: Run) -> Terms:
    """A view, since a long history's run takes a third of its memory."""
    return run.view("<u4")[1::2]


def holders_in(run: Run) -> Ints:
    return (run.view(np.int64) & 0xFFFFFFFF) >> 1


def extended(segments: Segments, run: Run) -> Segments:
    kept = list(segments)
    while kept and len(kept[-1]) < _GROWTH * len(run):
        run = np.concatenate([kept.pop(), run])
        run.sort(kind="stable")  # which merges sorted halves in one pass
    return (*kept, run) if len(run) else segments


def strike(segments: Segments, entries: Run) -> None:
    """Overwrites each with a struck copy of the entry before it. That keeps the order, and no trace of the term."""
    entries = np.unique(entries)
    for run in segments:
        starts, stops = run.searchsorted(entries), run.searchsorted(entries | np.uint64(1), "right")
        held = starts < stops
        for start, stop in zip(starts[held].tolist(), stops[held].tolist(), strict=True):
            run[start:stop] = (run.item(start - 1) if start else 0) | 1


def lookup(segments: Segments, terms: Terms, wanted: Chooser) -> tuple[Ints, Ints]:
    """The occurrences of those terms that `wanted` picks by their counts, as the term's position and the passage."""
    ranges = [_ranges(run, terms) for run in segments]
    chosen = wanted(sum((stops - starts for starts, stops in ranges), np.zeros(len(terms), np.int64)))
    found = [
        _entries(run, starts, (stops - starts) * chosen) for run, (starts, stops) in zip(segments, ranges, strict=True)
    ]
    which, holders = found[0] if len(found) == 1 else map(np.concatenate, zip((_NONE, _NONE), *found, strict=True))
    return which, holders


def frequencies(segments: Segments, terms: Terms) -> Ints:
    """Struck entries count too."""
    return sum(
        (stops - starts for starts, stops in (_ranges(run, terms) for run in segments)), np.zeros(len(terms), np.int64)
    )


def rarity_changes(segments: Segments, run: Run) -> tuple[Ints, Ints]:
    """The passages that gain a rare term when the run is added, and those that lose one; each once for every term."""
    of_entry = terms_in(run)
    starts = (bounds := edges(of_entry))[:-1]
    added = bounds[1:] - starts
    before = np.zeros(len(starts), np.int64)

    def no_longer_rare(counts: Ints) -> Mask:
        before[:] = counts
        return (counts <= RARE) & (counts + added > RARE)

    _, losers = lookup(segments, of_entry[starts], no_longer_rare)
    return _entries(run, starts, added * (before + added <= RARE))[1], losers


def edges(ordered: NDArray[Any]) -> Ints:
    """Where each stretch of equal values begins, and last where the last one ends."""
    differs = np.ones(len(ordered) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=differs[1:-1])
    return differs.nonzero()[0]


def spread(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """For each number in those ranges, the position of its range, and the number."""
    which = np.arange(len(starts)).repeat(counts)
    return which, np.arange(len(which)) + (starts - counts.cumsum() + counts).repeat(counts)


def _ranges(run: Run, terms: Terms) -> tuple[Ints, Ints]:
    lowest = terms.astype(np.uint64) << np.uint64(32)
    return run.searchsorted(lowest), run.searchsorted(lowest | np.uint64(0xFFFFFFFF), "right")


def _entries(run: Run, starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    which, positions = spread(starts, counts)
    entries = run.take(positions)
    if (struck := entries & np.uint64(1)).any():
        which, entries = which[struck == 0], entries[struck == 0]
    return which, holders_in(entries)
