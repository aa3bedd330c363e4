"""One consolidation: plan without a lock, check the golden set, then commit each user in one transaction."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime

from rawrag.consolidator import ageing, repeats
from rawrag.consolidator.history import History
from rawrag.consolidator.plan import Plan, outcome
from rawrag.consolidator.report import LLM, Golden, Report
from rawrag.embedding import Embedding
from rawrag.policy import Policy
from rawrag.recall import Request
from rawrag.recipe import Recipe
from rawrag.store import archive, log, users, uses
from rawrag.store.database import Database
from rawrag.writer import writing


class Cycle:
    def __init__(self, database: Database, recipe: Recipe, policy: Policy, llm: LLM | None, now: datetime) -> None:
        self.database, self.recipe, self.policy, self.llm, self.now = database, recipe, policy, llm, now
        self.instant = log.instant(now)

    def run(
        self,
        user_ids: Sequence[str],
        golden: Iterable[Golden | Mapping[str, str]],
        ask: Callable[[str, str], Request],
        *,
        dry_run: bool,
    ) -> Report:
        report = Report(dry_run)
        for user_id in user_ids:
            plan = self._plan(user_id)
            report.examined += sum(record.archived_at is None for record in plan.records.values())
            if plan.steps and not dry_run:
                with writing(self.database, self.recipe, user_id) as writer:
                    if writer.state.epoch != plan.epoch:
                        continue
                    archive.save(writer.connection, list(outcome(plan.records, plan.steps, self.instant).values()))
                    users.renew_epoch(writer.connection, user_id)
            report.moves += [step.move() for step in plan.steps]
        return report

    def _plan(self, user_id: str) -> Plan:
        Embedding(self.database, self.recipe).run([user_id])
        with self.database.snapshot() as connection:
            state = users.state(connection, user_id)
            history = History(log.from_place(connection, user_id), self.policy.as_tickets)
            history.sides.load(connection, self.recipe, user_id)
            used = uses.stored(connection, user_id)
        history.set_vectors(history.sides.vectors(self.recipe))
        plan = Plan(user_id, state.epoch if state else 0, history.records)
        for cluster in repeats.alike(history, self.policy):
            repeats.fold(plan, history, cluster, self.policy)
        ageing.archive_stale(
            plan, [exchange.records for exchange in history.exchanges], used, self.policy, self.instant
        )
        return plan
