"""Archives the tickets whose fix a later one for the same problem has replaced."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Sequence

from rawrag.consolidator import wording
from rawrag.consolidator.exchanges import Exchange
from rawrag.consolidator.history import History
from rawrag.consolidator.plan import Plan, Step
from rawrag.consolidator.tickets import problems
from rawrag.consolidator.tickets.fix_changes import Words, changes

COMPARED = 128  # of the latest tickets with a fix, with which an outdated one is compared
RELATED, SAME = 0.45, 0.9  # cosines between problems: the least for a successor, and one that leaves no doubt
RARE = 3  # tickets that may hold a word for it to name something particular
_AFFIRMS = -1  # stands among a fix's words for the lack of a negation, so that a "do not" ends something


def supersede(plan: Plan, history: History) -> None:
    desk = _Desk(plan, history)
    coarse = problems.problems(history, problems.COARSE)
    chatter = problems.chatter(coarse)
    for tickets in (*problems.problems(history, problems.FINE), *coarse):
        asked = [wording.telling(ticket.asked) for ticket in tickets]
        for outdated, later, stopped in changes(asked, [_fix_words(ticket) for ticket in tickets], chatter):
            desk.replace([tickets[at] for at in outdated], [tickets[at] for at in later], stopped)


class _Desk:
    """Weighs each ticket by itself, since one that was sorted under the wrong problem must not go with it."""

    def __init__(self, plan: Plan, history: History) -> None:
        self.plan, self.history = plan, history
        self.reports = Counter(word for ticket in history.exchanges for word in set(ticket.asked))
        self.given: dict[int, list[int]] = defaultdict(list)  # for each word of a fix, the rows of its tickets
        for ticket in history.exchanges:
            for word in _fix_words(ticket):
                self.given[word].append(ticket.row)

    def replace(self, outdated: Sequence[Exchange], later: Sequence[Exchange], stopped: Words) -> None:
        plan, history = self.plan, self.history
        forms = ((ticket.row, history.live_form(ticket)) for ticket in later[-COMPARED:])
        if not (successors := {row: record for row, record in forms if record and plan.stays(record)}):
            return
        vectors, records = history.asked[list(successors)], list(successors.values())
        known = {word for ticket in later[-COMPARED:] for word in ticket.asked}
        why = f"another fix in {len(later):,} later, after {len(outdated):,} with this one"
        for ticket in outdated:
            summary = history.summary_ending_with(ticket)
            if not plan.may_move(leaving := [summary] if summary else ticket.records):
                continue
            cosines = vectors @ history.asked[ticket.row]
            successor, cosine = records[int(cosines.argmax())], float(cosines.max())
            if cosine < RELATED or successor in leaving or (cosine < SAME and self._is_particular(ticket, known)):
                continue
            if self._still_given(ticket, stopped, since=later[len(later) // 2].row) < cosine:
                plan.add(Step(leaving, [successor] * len(leaving), "superseded", why))

    def _is_particular(self, ticket: Exchange, known: set[str]) -> bool:
        """Whether it names something that hardly any ticket does, and that is no typing slip."""
        rare = {word for word in wording.telling_words(ticket.asked) if self.reports[word] <= RARE} - known
        return any(wording.is_number(word) or not difflib.get_close_matches(word, known, 1, 0.7) for word in rare)

    def _still_given(self, ticket: Exchange, stopped: Words, since: int) -> float:
        """The cosine to the nearest problem for which this ticket's fix is still given."""
        latest = [
            {row for row in self.given[word][-COMPARED:] if row >= since} for word in _fix_words(ticket) & stopped
        ]
        rows = list(set.intersection(*latest))
        return float((self.history.asked[rows] @ self.history.asked[ticket.row]).max(initial=0))


def _fix_words(ticket: Exchange) -> Words:
    return wording.telling(ticket.answered) | (set() if wording.NOT in ticket.answered else {_AFFIRMS})
