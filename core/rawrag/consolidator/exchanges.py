"""Groups messages into exchanges, which move as a whole: an answer means little without its question."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from rawrag.consolidator import wording
from rawrag.consolidator.tickets import labels
from rawrag.messages import kind_of
from rawrag.store import archive
from rawrag.store.log import StoredMessage
from rawrag.write.ledger import Node, Threads

PAUSE = 12 * 3_600_000_000  # after this long, a user's few words no longer answer what came before


@dataclass(eq=False, slots=True)
class Exchange:
    """A user's message with the replies to it, or a message that stands alone."""

    records: list[StoredMessage]
    asked: tuple[str, ...] = field(default=(), repr=False)
    answered: tuple[str, ...] = field(default=(), repr=False)
    """The words of its two sides: for a ticket, the problem and the fix."""
    row: int = 0
    """Of its vectors."""

    @property
    def order(self) -> tuple[int, int]:
        return self.records[-1].created_at, self.records[-1].place


def exchanges(records: Iterable[StoredMessage], as_tickets: bool) -> list[Exchange]:
    """The oldest first. Summaries, and what retired agents wrote, are in none."""
    found: list[Exchange] = []
    threads, holding = Threads(), dict[Node | None, Exchange]()
    for record in sorted(records, key=lambda record: record.place):
        if archive.is_summary(record) or record.folded_into == archive.RETIRED:
            continue
        threads.link(
            node := Node(record.place, record.id, record.session_id, record.agent_id, kind_of(record.role)),
            record.parent,
        )
        if (exchange := holding.get(node.parent)) and _continues(exchange, record, as_tickets):
            exchange.records.append(record)
        else:
            found.append(exchange := Exchange([record]))
        holding[node] = exchange
    return sorted(found, key=lambda exchange: exchange.order)


def _continues(exchange: Exchange, record: StoredMessage, as_tickets: bool) -> bool:
    first, last = exchange.records[0], exchange.records[-1]
    if kind_of(record.role) == "user":  # a "yes" or a "thanks" belongs to what it answers
        brief = len(record.content) < 80 and len(wording.telling(wording.words(record.content))) < 2
        return (
            brief
            and record.created_at - last.created_at < PAUSE
            and (last.role, last.name) != (record.role, record.name)
        )
    if kind_of(first.role) == "user":
        return True
    return as_tickets and labels.fix_begins(first.content) is None and labels.is_a_fix(record.content)
