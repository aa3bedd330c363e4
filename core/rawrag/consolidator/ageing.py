"""What time does: live exchanges go stale, and archived ones are purged."""

from collections import defaultdict
from collections.abc import Mapping

from rawrag.consolidator.history import History
from rawrag.consolidator.plan import Plan, Step
from rawrag.policy import DAY, Policy
from rawrag.store import archive
from rawrag.store.log import StoredMessage
from rawrag.store.uses import Uses, usage


def archive_stale(plan: Plan, history: History, uses: Uses, policy: Policy) -> None:
    """An exchange is as important as its most important message."""
    if policy.min_importance is None:
        return
    after = plan.outcome()
    behind: dict[int | None, list[StoredMessage]] = defaultdict(list)
    for record in after.values():
        if not record.abandoned:
            behind[record.folded_into].append(record)
    summaries = ([record] for record in after.values() if archive.is_summary(record))
    for entry in (*(exchange.records for exchange in history.exchanges), *summaries):
        if (live := [record for record in entry if plan.stays(record)]) and plan.may_move(live):
            importance = max(policy.importance(*usage(r, behind.get(r.place, ()), uses, plan.now)) for r in live)
            if importance < policy.min_importance:
                plan.add(Step(live, (), "stale", f"importance {importance:.2f}, under {policy.min_importance:g}"))


def expired(records: Mapping[int, StoredMessage], policy: Policy, now: int) -> dict[int, StoredMessage]:
    """A summary's sources stay as long as it does, since `forget` reaches the summary only through them."""
    if policy.purge_after_days is None:
        return {}
    limit = now - policy.purge_after_days * DAY
    due = {at: r for at, r in records.items() if r.archived_at is not None and r.archived_at <= limit and not r.pin}
    staying = {place for place, record in records.items() if archive.is_summary(record) and place not in due}
    return {
        place: record for place, record in due.items() if record.folded_into not in staying and not record.abandoned
    }
