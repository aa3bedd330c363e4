"""Your own conversations and questions, in the format that docs/evaluation.md describes."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from rawrag.errors import InputError
from rawrag.evaluation.cases import UNDATED, Case, Evidence, Question, Sessions, by_id, last_date
from rawrag.evaluation.readers.files import Model, load
from rawrag.messages import check_moment, text_of

Moment = Annotated[datetime, BeforeValidator(lambda value: check_moment(value, "a date"))]
Filled = Annotated[str, Field(pattern=r"\S")]


class Strict(Model):
    model_config = ConfigDict(extra="forbid")  # A misspelt key would lose a date, or the evidence, unnoticed.


class ChunkInput(Strict):
    role: Filled
    content: Annotated[str, BeforeValidator(text_of)]
    id: Filled | None = None
    name: str | None = None
    session_id: Filled | None = None
    created_at: Moment | None = None
    # An exported message has these too.
    user_id: Any = None
    agent_id: Any = None
    metadata: Any = None


class Asked(Strict):
    question: Filled
    evidence: list[str] | None = None
    answer: str | None = None
    kind: str | None = None
    now: Moment | None = None


class History(Model):
    name: str | None = None
    messages: list[ChunkInput]
    questions: list[Asked]


def read(path: Path) -> Iterator[Case]:
    for index, history in enumerate(load(path, list[History], "rawrag's own")):
        at = f"{path}, at [{index}]"
        messages = _sessions(history.messages, at)
        known, last = by_id(messages), last_date(messages)
        questions = []
        for place, asked in enumerate(history.questions):
            if not (asked.evidence or asked.answer):
                raise InputError(f"{at}.questions[{place}]: expected evidence, an answer, or both.")
            if unknown := [id for id in asked.evidence or () if id not in known]:
                raise InputError(f"{at}.questions[{place}].evidence: no message has the id {unknown[0][:40]!r}.")
            evidence = tuple(Evidence.of(known[id]) for id in dict.fromkeys(asked.evidence or ()))
            questions.append(
                Question(asked.question, asked.kind or "question", asked.answer or "", asked.now or last, evidence)
            )
        yield Case(history.name or str(index), messages, questions)


def _sessions(said: list[ChunkInput], at: str) -> Sessions:
    sessions: Sessions = {}
    ids = set()
    date = next((message.created_at for message in said if message.created_at), UNDATED)
    for place, message in enumerate(said):
        id, date = message.id or f"#{place}", message.created_at or date
        if id in ids:
            raise InputError(f"{at}.messages[{place}].id: expected an id that no earlier message has.")
        ids.add(id)
        fields: dict[str, Any] = {"role": message.role, "content": message.content, "name": message.name}
        sessions.setdefault(message.session_id or "session", []).append({**fields, "id": id, "created_at": date})
    return sessions
