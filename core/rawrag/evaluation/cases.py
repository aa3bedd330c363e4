"""What every benchmark is read into: histories, and questions about them."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Self

Sessions = dict[str, list[dict[str, Any]]]

# Undated histories get a fixed day, so that a prompt, and its cached reply, is the same tomorrow.
UNDATED = datetime(2025, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Evidence:
    """Text that a question needs in its context: a whole message, or the part of one that holds the answer."""

    id: str
    role: str
    text: str = field(repr=False)
    replaces: tuple["Evidence", ...] = field(default=(), repr=False)
    """What it corrects, oldest first. To get one of those without it is worse than to get nothing."""

    @classmethod
    def of(cls, message: dict[str, Any]) -> Self:
        return cls(message["id"], message["role"], message["content"])


@dataclass(frozen=True)
class Question:
    """Without evidence, only its answer can be scored. `also` holds other answers that count as right."""

    text: str = field(repr=False)
    kind: str
    answer: str = field(repr=False)
    now: datetime
    evidence: tuple[Evidence, ...] = ()
    also: tuple[str, ...] = field(default=(), repr=False)
    earlier: tuple[dict[str, str], ...] = field(default=(), repr=False)
    """The turns before it, if it is a follow-up."""
    instruction: str = field(default="", repr=False)
    """How the benchmark wants it answered. It goes to the model, and is no part of the query."""

    @property
    def evidence_ids(self) -> set[str]:
        return {evidence.id for evidence in self.evidence}


@dataclass(frozen=True)
class Case:
    """One user's history. `messages` maps each session's id, oldest first, to dicts that `Memory.add` takes."""

    name: str
    messages: Sessions = field(repr=False)
    questions: list[Question]


def by_id(messages: Sessions) -> dict[str, dict[str, Any]]:
    return {message["id"]: message for session in messages.values() for message in session}


def last_date(messages: Sessions) -> datetime:
    return max((message["created_at"] for session in messages.values() for message in session), default=UNDATED)


def only(cases: Sequence[Case], wanted: Callable[[Question], object]) -> list[Case]:
    """The wanted questions, and only the histories that they ask about."""
    thinned = (replace(case, questions=list(filter(wanted, case.questions))) for case in cases)
    return [case for case in thinned if case.questions]


def sample(cases: Sequence[Case], limit: int | None, seed: int = 0) -> list[Case]:
    """A seeded sample of `limit` questions."""
    everyone = [id(question) for case in cases for question in case.questions]
    kept = set(random.Random(seed).sample(everyone, min(limit or len(everyone), len(everyone))))
    return only(cases, lambda question: id(question) in kept)


def wrong_questions(cases: Sequence[Case]) -> dict[int, Question]:
    """For each question's `id`, a random one that needs none of its evidence. What that one finds isn't retrieval."""
    chance, everyone = random.Random(0), [(case.name, question) for case in cases for question in case.questions]

    def wrong(name: str, question: Question) -> Question:
        drawn = chance.choices(everyone, k=8)
        unrelated = (each for of, each in drawn if of != name or not each.evidence_ids & question.evidence_ids)
        return next(unrelated, replace(question, text="Tell me a joke", earlier=()))

    return {id(question): wrong(name, question) for name, question in everyone}
