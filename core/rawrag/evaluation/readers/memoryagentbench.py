"""MemoryAgentBench (Hu et al.), as JSON Lines: one long text and its questions on each row. It marks no evidence."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from rawrag.errors import InputError
from rawrag.evaluation.cases import UNDATED, Case, Question
from rawrag.evaluation.readers.files import Model, load_lines

# The text has no turns, so it is told in pieces that end at a line break, or failing that at a space.
_PIECE = re.compile(r".{1,8000}(?:\n|\Z)|.{1,8000}\s|.{8000}", re.DOTALL)
_DATE = re.compile(r"(\d{4})[/-](\d\d)[/-](\d\d)(?:\D+(\d\d):(\d\d))?")

# Its rows don't say what the task is: its own code adds that, by the start of the source's name. We word it anew.
INSTRUCTIONS = {
    "ruler": "What you remember is a set of documents. Give the answer that they hold, and nothing else.",
    "longmemeval": "What you remember is your chats with this user. Answer in one phrase if you can.",
    "eventqa": "What you remember is a part of a book. Say which of the events that are offered happens next.",
    "factconsolidation": (
        "What you remember is a list of numbered facts. Where two disagree, the one with the higher number holds. "
        "Answer from the list alone, even where the real world differs."
    ),
    "icl": "What you remember is a set of texts with numbered labels. Give only the label that fits this text.",
    "recsys": "What you remember is chats in which films were recommended. Recommend twenty films for this chat.",
    "infbench": "What you remember is a book. Summarise it as asked, at whatever length that takes.",
    "detective": "What you remember is a detective novel. Answer in exactly the format that the question sets.",
}


class Metadata(Model):
    source: str | None = None
    question_dates: list[str | None] | None = None


class Row(Model):
    context: str
    questions: list[str]
    answers: list[Annotated[list[str], Field(min_length=1)] | str]
    metadata: Metadata = Metadata()

    @model_validator(mode="after")
    def _answers_match_questions(self) -> Self:
        if len(self.questions) != len(self.answers):
            raise ValueError("expected one of answers for each of questions")
        return self


def read(path: Path) -> Iterator[Case]:
    for number, row in enumerate(load_lines(path, Row, "MemoryAgentBench's"), 1):
        pieces = [
            {"id": str(place), "role": "user", "content": piece}
            for place, piece in enumerate(_PIECE.findall(row.context))
        ]
        source, dates, questions = row.metadata.source or "question", iter(row.metadata.question_dates or ()), []
        instruction = next((text for start, text in INSTRUCTIONS.items() if source.lower().startswith(start)), "")
        for text, answers in zip(row.questions, row.answers, strict=True):
            answer, *also = [answers] if isinstance(answers, str) else answers
            now = _date(next(dates, None), path, number)
            questions.append(Question(text, source, answer, now, also=tuple(also), instruction=instruction))
        told = min((question.now for question in questions), default=UNDATED)
        yield Case(f"row_{number}", {"text": [piece | {"created_at": told} for piece in pieces]}, questions)


def _date(text: str | None, path: Path, row: int) -> datetime:
    if not text:
        return UNDATED
    try:
        [(year, month, day, hour, minute)] = _DATE.findall(text)
        return datetime(int(year), int(month), int(day), int(hour or 0), int(minute or 0), tzinfo=UTC)
    except ValueError:
        raise InputError(f"{path}, row {row}: expected question_dates such as '2023/05/30 (Tue) 23:40'.") from None
