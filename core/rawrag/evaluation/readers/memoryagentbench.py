"""MemoryAgentBench (Hu et al.), as JSON Lines: one long text and its questions on each row. It marks no evidence."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from rawrag.evaluation.cases import UNDATED, Case, Question
from rawrag.evaluation.readers.files import Model, load_lines

# The text has no turns, so it is told in pieces that end at a line break, or failing that at a space.
_PIECE = re.compile(r".{1,8000}(?:\n|\Z)|.{1,8000}\s|.{8000}", re.DOTALL)


class Metadata(Model):
    source: str | None = None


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
            {"id": str(place), "role": "user", "content": piece, "created_at": UNDATED}
            for place, piece in enumerate(_PIECE.findall(row.context))
        ]
        questions = []
        for text, answers in zip(row.questions, row.answers, strict=True):
            answer, *also = [answers] if isinstance(answers, str) else answers
            questions.append(Question(text, row.metadata.source or "question", answer, UNDATED, also=tuple(also)))
        yield Case(f"row_{number}", {"text": pieces}, questions)
