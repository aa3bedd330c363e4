"""Finds where the fix for one problem changed.

A desk words one fix in many ways, and two fixes may differ in one word, so vectors can't tell a change from a
rewording. Time can: rewordings go on side by side, while at a change some words stop for good and others begin.
A rare fix never was in steady use, so it never stops.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

CHANCE = 0.01  # that a word still in use would have been missing for so long
STEADY = 0.1  # the share of a problem's tickets from which a word is in steady use
CONFIRMED = 3  # later tickets that outweigh any number of earlier ones
MOST_CHANGES = 32  # that are looked for in one problem's fix

Words = frozenset[int]


class Change(NamedTuple):
    """Tickets by their positions: those that it outdated, and those that carry the new fix."""

    outdated: list[int]
    later: list[int]
    stopped: Words


def changes(problems: Sequence[Words], fixes: Sequence[Words], chatter: Words) -> Iterator[Change]:
    """From the words of one problem's tickets, the oldest first."""
    start = 0
    for _ in range(MOST_CHANGES):
        if not (found := list(_first_changes(problems, fixes, chatter, start))):
            return
        yield from found
        # Seen from here on, the fix that came next is as steady as the first one was.
        start = max(change.outdated[-1] for change in found) + 1


def _first_changes(problems: Sequence[Words], fixes: Sequence[Words], chatter: Words, start: int) -> Iterator[Change]:
    end = len(fixes)
    uses: dict[int, list[int]] = defaultdict(list)
    for at in range(start, end):
        for word in fixes[at]:
            uses[word].append(at)
    stopped = frozenset(word for word, at in uses.items() if _is_no_accident(len(at), at[-1] + 1 - start, end - start))
    begun = [at for at in uses.values() if _is_no_accident(len(at), end - at[0], end - start)]
    unusual = {word for word, at in uses.items() if len(at) <= 2} - stopped - chatter
    for old in sorted({tuple(uses[word]) for word in stopped}, key=lambda at: (-len(at), at)):
        # Some agents change early and some late, but a word that begins long after is about something else.
        earliest, latest = old[len(old) // 2], old[-1] + CONFIRMED * (old[-1] + 1 - start) / len(old)
        later = sorted({at for new in begun if earliest < new[0] <= latest for at in new if at > old[-1]})
        # A rare fix may share a word with the outdated one, but it has more words of its own.
        own = unusual.difference(*(fixes[at] for at in later[:CONFIRMED]))
        outdated = [at for at in old if len(fixes[at] & stopped) >= len(fixes[at] & own)]
        before, after = ([problems[at] - chatter for at in side] for side in (old, later))
        confirmed = len(later) >= min(CONFIRMED, math.ceil(len(old) / 5))
        if confirmed and outdated and not _marks(before, after) and not _marks(after, before):
            yield Change(outdated, later, stopped)


def _is_no_accident(uses: int, within: int, size: int) -> bool:
    """Whether a word that had these uses within one end of the tickets is missing from the rest for a reason."""
    share = uses / within
    return share >= STEADY and (1 - share) ** (size - within) < CHANCE


def _marks(side: Sequence[Words], other: Sequence[Words]) -> bool:
    """If a word is in most problems on one side and in none on the other, the problem changed and not its fix."""
    counts = Counter(word for words in side for word in words)
    shares = (counts[word] / len(side) for word in set(counts).difference(*other))
    return any(share > 0.5 and (1 - share) ** len(other) < 5 * CHANCE for share in shares)
