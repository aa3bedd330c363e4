"""Finds the fixes that a later fix for the same problem has replaced.

A desk words one fix in many ways, and two fixes may differ in one word, so vectors can't tell a change from a
rewording. Time can: rewordings go on side by side, while at a change some words stop for good and others begin.
A rare fix never was in steady use, so it never stops.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from rawrag.consolidator import wording
from rawrag.consolidator.clusters import clusters
from rawrag.consolidator.exchanges import Exchange
from rawrag.consolidator.history import History
from rawrag.consolidator.plan import Plan, Step
from rawrag.policy import Policy
from rawrag.recipe import unit
from rawrag.store.log import Record

CHANCE = 0.01  # that a word still in use would have been missing for so long
STEADY = 0.1  # the share of a problem's tickets from which a word is in steady use
CONFIRMED = 3  # later tickets that outweigh any number of earlier ones
MOST_CHANGES = 32  # that are looked for in one problem's fix
RELATED_PROBLEM, SAME_FIXES = 0.45, 0.85  # cosines at which two wordings are taken for one problem
STRAY_PROBLEM = 0.55  # the cosine at which one ticket is taken for another's problem, if both got the same fix
COMMON = 6  # tickets, from which a problem has a history of its own
_AFFIRMS = -1  # stands among a fix's words for the lack of a negation, so that a "do not" ends something

Words = frozenset[int]


def supersede(plan: Plan, history: History, policy: Policy) -> None:
    problems = [tickets for tickets in _problems(history, policy) if len(tickets) > 1]
    chatter = _chatter(problems)
    for tickets in problems:
        for outdated, later in _changes(tickets, chatter):
            successors = [(ticket.row, record) for ticket in later if (record := history.live_form(ticket))]
            successors = [(row, record) for row, record in successors if plan.stays(record)][-256:]
            for ticket in outdated if successors else ():
                cosines = history.asked[[row for row, _ in successors]] @ history.asked[ticket.row]
                if (leaving := _leaving(plan, history, ticket)) and cosines.max() >= RELATED_PROBLEM:
                    successor = successors[int(cosines.argmax())][1]
                    why = f"another fix in {len(later):,} later, after {len(outdated):,} with this one"
                    if successor not in leaving:
                        plan.add(Step(leaving, [successor] * len(leaving), "superseded", why))


def _leaving(plan: Plan, history: History, ticket: Exchange) -> Sequence[Record]:
    """The ticket, or the summary that it was the last to go into."""
    summary = history.summary_ending_with(ticket)
    records = [summary] if summary else ticket.records
    return records if plan.may_move(records) else ()


def _problems(history: History, policy: Policy) -> Iterator[list[Exchange]]:
    """Each problem's tickets, the oldest first. Two wordings are one problem if they drew the same fixes."""
    copies: dict[tuple[str, ...], list[Exchange]] = defaultdict(list)
    for ticket in history.exchanges:
        if ticket.asked and ticket.answered:
            copies[ticket.asked].append(ticket)
    if not copies:
        return
    by_row = {same[0].row: same for same in copies.values()}
    near = clusters(list(by_row), (history.asked, policy.similarity))
    wordings = sorted(([ticket.row for row in rows for ticket in by_row[row]] for rows in near), key=len, reverse=True)
    asked, answered = (
        unit(np.array([side[rows].sum(axis=0) for rows in wordings])) for side in (history.asked, history.answered)
    )
    merged = clusters(range(len(wordings)), (asked, RELATED_PROBLEM), (answered, SAME_FIXES))
    problems = sorted(([row for at in some for row in wordings[at]] for some in merged), key=len, reverse=True)
    for rows in _with_strays(problems, history):
        yield [history.exchanges[row] for row in sorted(rows)]


def _with_strays(largest_first: Sequence[list[int]], history: History) -> Iterable[list[int]]:
    """A typing slip or an odd wording leaves a ticket on its own. It joins a ticket that got the same fix."""
    home = {row: number for number, rows in enumerate(largest_first) for row in rows}
    problems = defaultdict(list)
    for rows in clusters(list(home), (history.asked, STRAY_PROBLEM), (history.answered, SAME_FIXES)):
        for row in rows:
            problems[home[rows[0] if len(largest_first[home[row]]) < COMMON else row]].append(row)
    return problems.values()


def _chatter(problems: Sequence[Sequence[Exchange]]) -> Words:
    """Words that come with many different problems, and so tell none from another."""
    common = [
        {word for t in tickets for word in t.asked + t.answered} for tickets in problems if len(tickets) >= COMMON
    ]
    said = Counter(word for words in common for word in wording.telling(words))
    return frozenset(word for word, count in said.items() if count >= max(5, len(common) / 4))


def _changes(tickets: Sequence[Exchange], chatter: Words) -> Iterator[tuple[list[Exchange], list[Exchange]]]:
    """For each change in one problem's fix: the tickets that it outdated, and those that carry the new fix."""
    fixes = [wording.telling(t.answered) | (set() if wording.NOT in t.answered else {_AFFIRMS}) for t in tickets]
    problems = [wording.telling(ticket.asked) - chatter for ticket in tickets]
    for _ in range(MOST_CHANGES):
        last = -1
        for outdated, later in _first_changes(fixes, problems, chatter):
            yield [tickets[at] for at in outdated], [tickets[at] for at in later]
            last = max(last, outdated[-1])
        if last < 0:
            return
        # Seen from here on, the fix that came next is as steady as the first one was.
        tickets, fixes, problems = tickets[last + 1 :], fixes[last + 1 :], problems[last + 1 :]


def _first_changes(
    fixes: Sequence[Words], problems: Sequence[Words], chatter: Words
) -> Iterator[tuple[list[int], list[int]]]:
    size = len(fixes)
    uses: dict[int, list[int]] = defaultdict(list)
    for at, fix in enumerate(fixes):
        for word in fix:
            uses[word].append(at)
    stopped = {word for word, at in uses.items() if _is_no_accident(len(at), at[-1] + 1, size)}
    begun = [at for at in uses.values() if _is_no_accident(len(at), size - at[0], size)]
    unusual = {word for word, at in uses.items() if len(at) <= 2} - stopped - chatter
    for old in sorted({tuple(uses[word]) for word in stopped}, key=lambda at: (-len(at), at)):
        # Some agents change early and some late, but a word that begins long after is about something else.
        earliest, latest = old[len(old) // 2], old[-1] + CONFIRMED * (old[-1] + 1) / len(old)
        later = sorted({at for new in begun if earliest < new[0] <= latest for at in new if at > old[-1]})
        # A rare fix may share a word with the outdated one, but it has more words of its own.
        own = unusual.difference(*(fixes[at] for at in later[:CONFIRMED]))
        outdated = [at for at in old if len(fixes[at] & stopped) >= len(fixes[at] & own)]
        confirmed = len(later) >= min(CONFIRMED, math.ceil(len(old) / 5))
        if confirmed and outdated and _one_problem([problems[at] for at in old], [problems[at] for at in later]):
            yield outdated, later


def _is_no_accident(uses: int, within: int, size: int) -> bool:
    """Whether a word that had these uses within one end of the tickets is missing from the rest for a reason."""
    share = uses / within
    return share >= STEADY and (1 - share) ** (size - within) < CHANCE


def _one_problem(before: Sequence[Words], after: Sequence[Words]) -> bool:
    """If a word marks most of one side and none of the other, the problem changed and not its fix."""

    def marks(side: Sequence[Words], other: Sequence[Words]) -> bool:
        counts = Counter(word for words in side for word in words)
        shares = (counts[word] / len(side) for word in set(counts).difference(*other))
        return any(share > 0.5 and (1 - share) ** len(other) < 5 * CHANCE for share in shares)

    return not marks(before, after) and not marks(after, before)
