"""What time does: live exchanges go stale, and archived ones are purged."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from rawrag.consolidator.plan import Plan, Step, outcome
from rawrag.policy import DAY, Policy
from rawrag.store import archive
from rawrag.store.log import Record
from rawrag.store.uses import Uses


def archive_stale(plan: Plan, entries: Sequence[Sequence[Record]], uses: Uses, policy: Policy, now: int) -> None:
    """An entry is as important as its most important message, which inherits the uses of what it stands for."""
    if policy.min_importance is None:
        return
    behind: dict[int | None, list[Record]] = defaultdict(list)
    for record in (plan.records | outcome(plan.records, plan.steps, now)).values():
        behind[record.folded_into].append(record)
    for entry in entries:
        if all(plan.stays(record) and not record.pin for record in entry):
            importance = max(policy.importance(*usage(r, behind.get(r.place, ()), uses, now)) for r in entry)
            if importance < policy.min_importance:
                plan.add(Step(entry, (), "stale", f"importance {importance:.2f}, under {policy.min_importance:g}"))


def usage(record: Record, folded: Sequence[Record], uses: Uses, now: int) -> tuple[float, int]:
    """Days since a message was last used or said, and how often it was used or said again."""
    used = [uses[each.place] for each in (record, *folded) if each.place in uses]
    last = max([record.created_at, *(when for _, when in used)])
    return (now - last) / DAY, len(folded) + sum(times for times, _ in used)


def expired(records: Mapping[int, Record], policy: Policy, now: int) -> list[Record]:
    """A summary's sources stay as long as it does, since `forget` reaches the summary only through them."""
    if policy.purge_after_days is None:
        return []

    def is_due(record: Record) -> bool:
        return record.archived_at is not None and record.archived_at <= now - (policy.purge_after_days or 0) * DAY

    due = {place for place, record in records.items() if is_due(record) and not record.pin}
    due -= {
        place
        for place, record in records.items()
        if (keeper := records.get(record.folded_into or 0)) and archive.is_summary(keeper) and keeper.place not in due
    }
    return [records[place] for place in sorted(due)]
