"""Finds the exchanges that say what a later one says."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from rawrag.consolidator import wording
from rawrag.consolidator.clusters import clusters
from rawrag.consolidator.exchanges import Exchange
from rawrag.consolidator.history import History
from rawrag.consolidator.plan import Plan, Step
from rawrag.consolidator.tickets.rewordings import reworded
from rawrag.messages import kind_of
from rawrag.policy import Policy

SERIES = 3  # a sentence that comes with this many sets of numbers is a reading, and belongs to its day


def alike(history: History, policy: Policy, to_summarise: bool) -> list[list[Exchange]]:
    """Clusters of exchanges that are near in meaning and agree in their facts. The newest first in each.

    Tickets that will only be folded need agree in no more than their fixes' facts: `fold` sees to the rest.
    """
    strict = to_summarise or not policy.as_tickets
    series = set() if policy.as_tickets else _series(history.exchanges)
    buckets: dict[Hashable, dict[Hashable, list[Exchange]]] = defaultdict(lambda: defaultdict(list))
    for exchange in reversed(history.exchanges):
        sides = exchange.asked, exchange.answered
        if any(sides):
            dated = not policy.as_tickets and (_frame(exchange) in series or wording.depends_on_its_day(sides[0]))
            key = (
                strict and wording.facts(exchange.asked, history.names),
                wording.facts(exchange.answered, history.names),
                _speakers(exchange, policy),
                dated and exchange.records[0].said_at().date(),
            )
            buckets[key][sides].append(exchange)
    found = []
    for bucket in buckets.values():
        copies = {same[0].row: same for same in bucket.values()}
        measures = [(history.asked, policy.similarity)]
        if any(same[0].answered for same in copies.values()):
            measures.append((history.answered, policy.similarity))
        for rows in clusters(list(copies), *measures):
            if len(members := [exchange for row in rows for exchange in copies[row]]) > 1:
                found.append(sorted(members, key=lambda exchange: -exchange.row))
    return found


def fold(plan: Plan, history: History, cluster: Sequence[Exchange], policy: Policy) -> None:
    """An embedder barely tells "peanuts" from "shellfish" in a long sentence, so the words have the last say."""
    live = [exchange for exchange in cluster if all(map(plan.stays, exchange.records))]
    for exchange, keeper in reworded(live, history) if policy.as_tickets else _restated(live, history):
        if plan.may_move(exchange.records):
            cosine = float(history.asked[exchange.row] @ history.asked[keeper.row])
            plan.add(Step(exchange.records, keeper.records, "repeat", f"same facts, cosine {cosine:.2f}"))


def _restated(newest_first: Sequence[Exchange], history: History) -> Iterator[tuple[Exchange, Exchange]]:
    """Pairs an exchange with the latest one that is written the same, message for message."""
    keepers: dict[Hashable, Exchange] = {}
    for exchange in newest_first:
        keeper = keepers.setdefault(history.wording_of(exchange), exchange)
        if keeper is not exchange:
            yield exchange, keeper


def _speakers(exchange: Exchange, policy: Policy) -> Hashable:
    """Two people who say "I am vegan" don't repeat each other. Two agents who note the same thing do."""
    kinds = tuple(kind_of(record.role) for record in exchange.records)
    people = (record.name for record in exchange.records if kind_of(record.role) != "assistant")
    return kinds, bool(exchange.answered), policy.as_tickets or tuple(people)


def _frame(exchange: Exchange) -> int:
    return hash(tuple([word for word in exchange.asked if not wording.is_number(word)]))


def _series(exchanges: Sequence[Exchange]) -> set[int]:
    readings: dict[int, set[tuple[str, ...]]] = defaultdict(set)
    for exchange in exchanges:
        if numbers := tuple(filter(wording.is_number, exchange.asked + exchange.answered)):
            readings[_frame(exchange)].add(numbers)
    return {frame for frame, numbers in readings.items() if len(numbers) >= SERIES}
