"""Which passages hold which terms."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rawrag import keywords

Segments = tuple[NDArray[np.uint64], ...]
"""Sorted runs of `term << 32 | passage`, one entry for each occurrence. Never changed once made."""

_GROWTH = 8  # each run is at least this many times longer than the next, so there are few and merges are rare


def extended(segments: Segments, terms: Sequence[bytes], first: int) -> Segments:
    """The segments with the terms of further passages, numbered from `first`."""
    counts = [len(packed) // keywords.TERM.itemsize for packed in terms]
    run = keywords.unpack(b"".join(terms)).astype(np.uint64)
    run <<= np.uint64(32)
    run |= np.repeat(np.arange(first, first + len(terms), dtype=np.uint32), counts)
    kept = list(segments)
    while kept and len(kept[-1]) < _GROWTH * len(run):
        run = np.concatenate([kept.pop(), run])
    run.sort()
    return (*kept, run) if len(run) else segments


def occurrences(segments: Segments, terms: NDArray[np.uint32], most: int) -> list[NDArray[np.uint64]]:
    """For each term, its entries. None for a term that occurs more than `most` times."""
    lowest = terms.astype(np.uint64) << np.uint64(32)
    found: list[list[NDArray[np.uint64]]] = [[] for _ in terms]
    for run in segments:
        starts, stops = run.searchsorted(lowest), run.searchsorted(lowest | np.uint64(0xFFFFFFFF), "right")
        for entries, start, stop in zip(found, starts.tolist(), stops.tolist(), strict=True):
            entries.append(run[start:stop])
    nothing = np.empty(0, np.uint64)
    return [np.concatenate(parts) if parts and sum(map(len, parts)) <= most else nothing for parts in found]
