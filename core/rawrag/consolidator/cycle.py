"""One consolidation: plan without a lock, check the golden set, then commit each user in one transaction."""

import warnings
from collections.abc import Sequence
from datetime import datetime

from rawrag.consolidator import ageing, golden, repeats, summaries
from rawrag.consolidator.history import History
from rawrag.consolidator.llm import LLMCalls
from rawrag.consolidator.plan import PROVISIONAL, Plan
from rawrag.consolidator.report import LLM, Report
from rawrag.consolidator.tickets import superseding
from rawrag.errors import RawRAGWarning
from rawrag.policy import Policy
from rawrag.store import archive, log, users, uses
from rawrag.store.database import Database
from rawrag.store.log import StoredMessage
from rawrag.write.embedding import Embedding
from rawrag.write.indexer import Indexer
from rawrag.write.writer import writing


class Cycle:
    def __init__(self, database: Database, indexer: Indexer, policy: Policy, llm: LLM | None, now: datetime) -> None:
        self.database, self.indexer, self.policy, self.now = database, indexer, policy, now
        self.llm = None if llm is None else LLMCalls(llm)

    def run(
        self, user_ids: Sequence[str], golden_set: object, make_request: golden.MakeRequest, *, dry_run: bool
    ) -> Report:
        report, entries = Report(dry_run), golden.checked(golden_set)
        with self.database.read() as connection:
            # An entry for a user who doesn't exist fails, so that a typing slip can't turn the check off.
            guarded = {e.user_id for e in entries if e.user_id in user_ids or not users.state(connection, e.user_id)}
        plans = {user_id: self._plan(user_id) for user_id in sorted(guarded)}
        for plan in plans.values():
            report.failures += golden.failures(self.database, self.indexer, plan, entries, make_request)
        if report.failures:
            warnings.warn(str(report), RawRAGWarning, stacklevel=4)
            return report
        for user_id in user_ids:
            plan = plans.pop(user_id) if user_id in plans else self._plan(user_id)
            report.examined += sum(r.archived_at is None and not r.abandoned for r in plan.records.values())
            if (plan.steps or plan.purged) and not dry_run:
                plan = self._commit(plan)
            report.moves += [step.move() for step in plan.steps]
            report.summaries += len(plan.summaries)
            report.purged += len(plan.purged)
        if self.llm:
            report.llm_failures = self.llm.failures
            self.llm.warn("Those messages are as they were.")
        return report

    def _plan(self, user_id: str) -> Plan:
        policy, now = self.policy, uses.bounded(log.instant(self.now))
        Embedding(self.database, self.indexer).run([user_id])
        with self.database.snapshot() as connection:
            state, used = users.state(connection, user_id), uses.stored(connection, user_id)
            records = {record.place: record for record in log.from_place(connection, user_id)}
        expired = ageing.expired(records, policy, now)
        history = History([r for at, r in records.items() if at not in expired and not r.abandoned], policy.as_tickets)
        with self.database.read() as connection:
            history.sides.load(connection, self.indexer, user_id)
        history.set_vectors(history.sides.vectors(self.indexer))
        plan = Plan(user_id, state.epoch if state else 0, now, records, list(expired.values()))
        if policy.as_tickets:
            superseding.supersede(plan, history)
        self._condense(plan, history)
        ageing.archive_stale(plan, history, used, policy)
        return plan

    def _condense(self, plan: Plan, history: History) -> None:
        asked_about = set()
        for cluster in repeats.alike(history, self.policy, to_summarise=bool(self.llm)):
            if self.llm and summaries.summarise(plan, history, cluster, self.llm):
                asked_about.update(cluster)
            else:
                repeats.fold(plan, history, cluster, self.policy)
        if self.llm and (longest := self.policy.long_entry_characters):
            for exchange in history.exchanges:
                if exchange not in asked_about and not any(record.pin for record in exchange.records):
                    for record in exchange.records:
                        summaries.compress(plan, record, longest, self.llm)

    def _commit(self, plan: Plan) -> Plan:
        """Gives what was done. Steps that another writer has overtaken are left to the next run."""
        with writing(self.database, self.indexer, plan.user_id, len(plan.summaries)) as writer:
            plan = plan.rebased({r.place: r for r in log.from_place(writer.connection, plan.user_id)})
            changed = [record for place, record in plan.outcome().items() if record is not plan.records.get(place)]
            archive.save(writer.connection, [_placed(r, writer.next_place) for r in changed if r.place < PROVISIONAL])
            if plan.summaries:
                writer.erasures = []  # their sources are still there, so no erasure since the run began covers them
                writer.append([_placed(r, writer.next_place) for r in changed if r.place >= PROVISIONAL])
            if erased := plan.erased():
                writer.erase(erased)
            users.renew_epoch(writer.connection, plan.user_id)
        if plan.summaries:
            Embedding(self.database, self.indexer).run([plan.user_id], writer.next_place)
        return plan


def _placed(record: StoredMessage, first: int) -> StoredMessage:
    """With the places that were set aside, from `first` on, instead of provisional ones."""

    def real(place: int) -> int:
        return place if abs(place) < PROVISIONAL else (abs(place) - PROVISIONAL + first) * (1 if place > 0 else -1)

    return record._replace(place=real(record.place), folded_into=record.folded_into and real(record.folded_into))
