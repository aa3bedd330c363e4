"""The steps that a cycle means to take for one user, and what they make of the log."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from rawrag.consolidator.report import Move, Reason
from rawrag.store import archive
from rawrag.store.log import Record


@dataclass(frozen=True, slots=True)
class Step:
    """Archives `records`. Each is linked to the one of `keepers` at its position, if there are any."""

    records: Sequence[Record]
    keepers: Sequence[Record]
    reason: Reason
    why: str

    def move(self) -> Move:
        kept = self.keepers[-1].id if self.keepers else None
        return Move(self.records[0].user_id, [record.id for record in self.records], self.reason, self.why, kept)


@dataclass
class Plan:
    user_id: str
    epoch: int
    records: dict[int, Record]
    """The log as it was read, by place."""
    steps: list[Step] = field(default_factory=list)
    summaries: list[Record] = field(default_factory=list)
    """New ones. Their places follow the log's, until a commit gives them their own."""
    purged: list[Record] = field(default_factory=list)
    moved: set[int] = field(default_factory=set)

    def add(self, step: Step) -> None:
        self.steps.append(step)
        self.moved.update(record.place for record in step.records)

    def stays(self, record: Record) -> bool:
        return record.archived_at is None and record.place not in self.moved


def outcome(records: Mapping[int, Record], steps: Collection[Step], now: int) -> dict[int, Record]:
    """The records that these steps change, as they will be."""
    changed: dict[int, Record] = {}
    for step in steps:
        for at, record in enumerate(step.records):
            link = step.keepers[at].place if step.keepers else None
            if link and step.reason == "superseded":
                link = archive.superseded_by(link)
            changed[record.place] = record._replace(archived_at=now, folded_into=link)
    # A keeper that is folded in its turn hands on all that it stood for, so that each count is whole.
    heirs = {place: record.folded_into or 0 for place, record in changed.items() if archive.is_folded(record)}
    for place, record in {**records, **changed}.items():
        link = record.folded_into or 0
        while abs(link) in heirs:
            link = heirs[link] if link > 0 else archive.superseded_by(heirs[-link])
        if link != (record.folded_into or 0):
            changed[place] = record._replace(folded_into=link)
    return changed
