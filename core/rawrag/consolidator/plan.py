"""The steps that a cycle means to take for one user, and what they make of the log."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rawrag.consolidator.report import Move, Reason
from rawrag.store import archive
from rawrag.store.log import StoredMessage

PROVISIONAL = 1 << 60  # where the places of new summaries begin, until a commit gives them their own


@dataclass(frozen=True, slots=True)
class Step:
    """Archives `records`. Each is linked to the one of `keepers` at its position, if there are any."""

    records: Sequence[StoredMessage]
    keepers: Sequence[StoredMessage]
    reason: Reason
    why: str
    replaces: Sequence[StoredMessage] = ()
    """Earlier summaries, which go once the new one has their sources."""

    def move(self) -> Move:
        kept = self.keepers[-1].id if self.keepers else None
        return Move(self.records[0].user_id, [record.id for record in self.records], self.reason, self.why, kept)


@dataclass
class Plan:
    user_id: str
    epoch: int
    now: int
    records: dict[int, StoredMessage]
    """The log as it was read, by place."""
    purged: list[StoredMessage]
    steps: list[Step] = field(default_factory=list)
    summaries: list[StoredMessage] = field(default_factory=list)
    _moved: set[int] = field(default_factory=set)

    def add(self, step: Step) -> None:
        self.steps.append(step)
        self._moved.update(record.place for record in (*step.records, *step.replaces))

    def stays(self, record: StoredMessage) -> bool:
        return record.archived_at is None and not record.abandoned and record.place not in self._moved

    def may_move(self, records: Iterable[StoredMessage]) -> bool:
        return all(self.stays(record) and not record.pin for record in records)

    def provisional_place(self) -> int:
        return PROVISIONAL + len(self.summaries)

    def erased(self) -> list[int]:
        return [record.place for record in (*self.purged, *(old for step in self.steps for old in step.replaces))]

    def outcome(self) -> dict[int, StoredMessage]:
        """The log as it will be."""
        after = self.records | {summary.place: summary for summary in self.summaries}
        heirs: dict[int, int] = {}
        for step in self.steps:
            for at, record in enumerate(step.records):
                link = step.keepers[at].place if step.keepers else None
                if link and step.reason == "superseded":
                    link = archive.superseded_by(link)
                elif link:
                    heirs[record.place] = link
                after[record.place] = record._replace(archived_at=self.now, folded_into=link)
            heirs.update((old.place, step.keepers[0].place) for old in step.replaces)
        # A keeper that is folded in its turn hands on all that it stood for, so that each count is whole.
        for place, record in after.items():
            while abs(link := record.folded_into or 0) in heirs:
                link = heirs[link] if link > 0 else archive.superseded_by(heirs[-link])
                after[place] = record = record._replace(folded_into=link)
        for place in self.erased():
            del after[place]
        return after

    def rebased(self, records: dict[int, StoredMessage]) -> "Plan":
        """For a log that has changed since: only the steps whose messages are still as they were read."""
        plan = Plan(self.user_id, self.epoch, self.now, records, [r for r in self.purged if records.get(r.place) == r])
        made: dict[int, StoredMessage] = {}
        for step in self.steps:
            new = {keeper.place: keeper for keeper in step.keepers if keeper.place >= PROVISIONAL}
            read = (*step.records, *step.replaces, *(() if new else step.keepers))
            if all(record in (records.get(record.place), made.get(record.place)) for record in read):
                plan.add(step)
                made |= new
        plan.summaries = list(made.values())
        return plan
