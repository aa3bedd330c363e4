"""What every benchmark is read into: histories, and questions about them."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

# Undated histories get a fixed day, so that a prompt, and its cached reply, is the same tomorrow.
UNDATED = datetime(2025, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Evidence:
    """Text that a question needs in its context: a whole message, or the part of one that holds the answer."""

    id: str
    role: str
    text: str

    @classmethod
    def of(cls, message: dict[str, Any]) -> Evidence:
        return cls(message["id"], message["role"], message["content"])


@dataclass(frozen=True)
class Question:
    text: str
    kind: str
    answer: str
    now: datetime
    evidence: tuple[Evidence, ...]

    @property
    def evidence_ids(self) -> set[str]:
        return {evidence.id for evidence in self.evidence}


@dataclass(frozen=True)
class Case:
    """One user's history. `messages` maps each session's id, oldest first, to dicts that `Memory.add` takes."""

    name: str
    messages: dict[str, list[dict[str, Any]]]
    questions: list[Question]


def by_id(messages: dict[str, list[dict[str, Any]]]) -> dict[str, dict[str, Any]]:
    return {message["id"]: message for session in messages.values() for message in session}


def last_date(messages: dict[str, list[dict[str, Any]]]) -> datetime:
    return max((message["created_at"] for session in messages.values() for message in session), default=UNDATED)


def sample(cases: Sequence[Case], limit: int | None, seed: int = 0) -> list[Case]:
    """Keep a seeded sample of `limit` questions, and only the histories that they ask about."""
    places = [(c, q) for c, case in enumerate(cases) for q in range(len(case.questions))]
    kept = set(places if limit is None or limit >= len(places) else random.Random(seed).sample(places, limit))
    thinned = [
        replace(case, questions=[question for q, question in enumerate(case.questions) if (c, q) in kept])
        for c, case in enumerate(cases)
    ]
    return [case for case in thinned if case.questions]
