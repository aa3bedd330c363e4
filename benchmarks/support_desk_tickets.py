"""Makes up a quarter of a support desk's tickets from a file of wordings."""

import random
import tomllib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

START, DAYS = datetime(2026, 1, 1, tzinfo=UTC), 90
LAG_DAYS, LAGGARDS = 3, 0.3  # for some days after a change, some agents still give the old fix
TYPOS = 0.05  # of tickets
AGENTS = ("triage", "resolution", "escalation")


@dataclass(frozen=True)
class Ticket:
    number: int
    day: float
    query: str
    """Asks about its problem, in words that no ticket uses."""
    version: int
    """Of the fix that it got."""
    problem: str
    fix: str

    def messages(self) -> list[dict]:
        common = {"created_at": START + timedelta(self.day), "session_id": f"ticket-{self.number}"}
        agent = AGENTS[self.number % len(AGENTS)]
        return [
            {"role": "user", "content": self.problem, "id": f"{self.number}-problem", **common},
            {"role": "assistant", "content": self.fix, "id": f"{self.number}-fix", "agent_id": agent, **common},
        ]


class Desk:
    """A few problems bring most tickets. Each rare problem comes once."""

    def __init__(self, name: str, size: int, seed: int) -> None:
        self._words = tomllib.loads((Path(__file__).parent / "desks" / f"{name}.toml").read_text("utf-8"))
        self._random = rng = random.Random(seed)
        problems, rare = self._words["problems"], self._words["rare"]
        self.changes = {each["query"]: self._change_days(len(each["fixes"]) - 1) for each in problems}
        self.rare = [query for query, _ in rare.values()]
        weights = rng.sample([1 / rank for rank in range(1, len(problems) + 1)], len(problems))
        subjects = rng.choices(problems, weights, k=size - len(rare))
        subjects += [{"wordings": problem, "query": query, "fixes": [fix]} for problem, (query, fix) in rare.items()]
        self.wordings = {subject["query"]: subject["wordings"].split("|") for subject in subjects}
        rng.shuffle(subjects)
        days = sorted(rng.uniform(0, DAYS) for _ in subjects)
        self.tickets = [self._ticket(10_000 + at, days[at], subject) for at, subject in enumerate(subjects)]

    def version(self, query: str, day: float) -> int:
        """Of the fix that is right on that day."""
        return sum(change <= day for change in self.changes.get(query, ()))

    def is_chatter(self, excerpt: str) -> bool:
        """Whether an excerpt of a reply is only what surrounds its fix."""
        for filler in f"{self._words['fix_openers']}|{self._words['fix_closers']}".split("|"):
            excerpt = excerpt.replace(filler.strip(), "")
        return not excerpt.strip()

    def _change_days(self, count: int) -> list[float]:
        return [(at + self._random.uniform(0.2, 0.9)) * DAYS / count for at in range(count)]

    def _ticket(self, number: int, day: float, subject: dict) -> Ticket:
        rng, words = self._random, self._words
        version = self.version(subject["query"], day - LAG_DAYS * (rng.random() < LAGGARDS))
        problem = self._pick(subject["wordings"])
        if rng.random() < TYPOS:
            at = rng.randrange(len(problem))
            problem = problem[:at] + problem[at + 1 :]
        problem = self._pick(words["label"]) + self._pick(words["openers"]) + problem + self._pick(words["closers"])
        fix = (
            self._pick(words["fix_openers"]) + self._pick(subject["fixes"][version]) + self._pick(words["fix_closers"])
        )
        problem = problem.format(number=number, name=self._pick(words["names"]))
        return Ticket(number, day, subject["query"], version, problem, fix)

    def _pick(self, wordings: str) -> str:
        return self._random.choice(wordings.split("|"))
