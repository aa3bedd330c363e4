"""Sorts tickets by the problem that they report."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rawrag.consolidator import wording
from rawrag.consolidator.clusters import clusters
from rawrag.consolidator.exchanges import Exchange
from rawrag.consolidator.history import History
from rawrag.models.vectors import Floats, unit

COMMON = 6  # tickets, from which a problem has a history of its own
STRAY_PROBLEM, STRAY_FIX = 0.55, 0.85  # cosines at which a ticket on its own joins another's problem
_TERM_COLUMNS = 512


class Grain(NamedTuple):
    """Cosines: between tickets of one wording, and between the problems and the fixes of two wordings that merge."""

    wording: float
    problems: float
    fixes: float


# No one grain suits every desk. Free text needs the coarse one, and tickets written to a form need the fine one.
COARSE, FINE = Grain(0.7, 0.45, 0.6), Grain(0.85, 0.8, 0.4)


def problems(history: History, grain: Grain) -> list[list[Exchange]]:
    """Each problem's tickets, the oldest first. Two wordings are one problem if they drew the same fixes."""
    copies: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for ticket in history.exchanges:
        if ticket.asked and ticket.answered:
            copies[ticket.asked].append(ticket.row)
    if not (by_first := {rows[0]: rows for rows in copies.values()}):
        return []
    wordings = _joined(clusters(list(by_first), (history.asked, grain.wording)), by_first)
    asked = unit(np.array([history.asked[rows].sum(axis=0) for rows in wordings]))
    merged = clusters(range(len(wordings)), (asked, grain.problems), (_fix_terms(history, wordings), grain.fixes))
    found: Iterable[list[int]] = _joined(merged, dict(enumerate(wordings)))
    if grain is COARSE:
        found = _with_strays(list(found), history)
    return [[history.exchanges[row] for row in sorted(rows)] for rows in found if len(rows) > 1]


def chatter(problems: Sequence[Sequence[Exchange]]) -> frozenset[int]:
    """Words that come with many different problems, and so tell none from another."""
    common = [{word for t in some for word in t.asked + t.answered} for some in problems if len(some) >= COMMON]
    said = Counter(word for words in common for word in wording.telling(words))
    return frozenset(word for word, count in said.items() if count >= max(5, len(common) / 4))


def _joined(groups: Iterator[list[int]], rows: dict[int, list[int]]) -> list[list[int]]:
    """The rows of each group's members, the largest group first."""
    return sorted(([row for member in group for row in rows[member]] for group in groups), key=len, reverse=True)


def _fix_terms(history: History, wordings: Sequence[Sequence[int]]) -> Floats:
    """By words and their pairs, since an embedder's averages over many fixes all look alike."""
    counts = np.zeros((len(wordings), _TERM_COLUMNS), np.float32)
    for at, rows in enumerate(wordings):
        fixes = (list(map(wording.stem, wording.telling_words(history.exchanges[row].answered))) for row in rows)
        terms = [hash(term) % _TERM_COLUMNS for fix in fixes for term in {*fix, *itertools.pairwise(fix)}]
        counts[at] = np.bincount(np.array(terms, np.int64), minlength=_TERM_COLUMNS)
    counts *= np.log1p(len(history.exchanges) / (1 + counts.sum(axis=0)))
    return unit(counts)


def _with_strays(largest_first: Sequence[list[int]], history: History) -> Iterable[list[int]]:
    """A typing slip or an odd wording leaves a ticket on its own. It joins a ticket that got the same fix."""
    home = {row: number for number, rows in enumerate(largest_first) for row in rows}
    found = defaultdict(list)
    for rows in clusters(list(home), (history.asked, STRAY_PROBLEM), (history.answered, STRAY_FIX)):
        for row in rows:
            found[home[rows[0] if len(largest_first[home[row]]) < COMMON else row]].append(row)
    return found.values()
