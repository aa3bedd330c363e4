"""SQuAD-format files, such as FaQuAD: each paragraph is a message, each article a session, the file one history."""

import re
from collections.abc import Iterator
from pathlib import Path

from rawrag.evaluation.cases import UNDATED, Case, Evidence, Question, Sessions
from rawrag.evaluation.readers.files import Model, load


class Answer(Model):
    text: str
    answer_start: int


class QA(Model):
    question: str
    answers: list[Answer]


class Paragraph(Model):
    context: str
    qas: list[QA]


class Article(Model):
    paragraphs: list[Paragraph]


class Dataset(Model):
    data: list[Article]


def read(path: Path) -> Iterator[Case]:
    messages: Sessions = {}
    questions = []
    for number, article in enumerate(load(path, Dataset, "SQuAD's").data, 1):
        session = messages[f"article_{number}"] = []
        for place, paragraph in enumerate(article.paragraphs):
            id = f"{number}:{place}"
            session.append({"id": id, "role": "user", "content": paragraph.context, "created_at": UNDATED})
            for qa in paragraph.qas:
                if qa.answers:  # SQuAD 2.0 has questions without any.
                    evidence = Evidence(id, "user", _sentence(paragraph.context, qa.answers[0]))
                    answer, *also = (answer.text for answer in qa.answers)
                    questions.append(Question(qa.question, "question", answer, UNDATED, (evidence,), tuple(also)))
    yield Case(path.name.split(".")[0], messages, questions)


def _sentence(context: str, answer: Answer) -> str:
    """The sentence that holds the answer. Offsets in real files are often a little off, so the nearest match wins."""
    starts = [match.start() for match in re.finditer(re.escape(answer.text), context)]
    start = min(starts, key=lambda start: abs(start - answer.answer_start), default=answer.answer_start)
    ends = [match.end() for match in re.finditer(r"[.!?]\s+|[。！？]", context)]
    first = max((end for end in ends if end <= start), default=0)
    last = min((end for end in ends if end >= start + len(answer.text)), default=len(context))
    return context[first:last].strip()
