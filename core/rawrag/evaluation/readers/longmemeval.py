"""LongMemEval (Wu et al.): one question for each long history of user and assistant sessions."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Self

from pydantic import model_validator

from rawrag.evaluation.cases import Case, Evidence, Question, Sessions
from rawrag.evaluation.readers.files import Model, dated, load

Date = Annotated[datetime, dated("%Y/%m/%d (%a) %H:%M")]


class Turn(Model):
    role: str
    content: str
    has_answer: bool | None = None


class Instance(Model):
    question_id: str
    question_type: str
    question: str
    answer: str
    question_date: Date
    haystack_dates: list[Date]
    haystack_sessions: list[list[Turn]]

    @model_validator(mode="after")
    def _dates_match_sessions(self) -> Self:
        if len(self.haystack_dates) != len(self.haystack_sessions):
            raise ValueError("expected one of haystack_dates for each of haystack_sessions")
        return self


def read(path: Path) -> Iterator[Case]:
    for instance in load(path, list[Instance], "LongMemEval's"):
        if instance.question_id.endswith("_abs"):  # The right answer is that it was never said.
            continue
        messages: Sessions = {}
        evidence = []
        sessions = sorted(zip(instance.haystack_dates, instance.haystack_sessions, strict=True), key=lambda s: s[0])
        for number, (date, turns) in enumerate(sessions, 1):
            # The file's own session ids give the evidence away: they begin with "answer_".
            session = messages[f"session_{number}"] = []
            for place, turn in enumerate(turns):
                session.append(
                    {"id": f"{number}:{place}", "role": turn.role, "content": turn.content, "created_at": date}
                )
                if turn.has_answer:
                    evidence.append(Evidence.of(session[-1]))
        if evidence:
            question = Question(
                instance.question, instance.question_type, instance.answer, instance.question_date, tuple(evidence)
            )
            yield Case(instance.question_id, messages, [question])
