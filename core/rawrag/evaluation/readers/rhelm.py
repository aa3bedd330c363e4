"""RHELM (Microsoft): dense lives, with a file for each day."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from pathlib import Path

from rawrag.errors import InputError
from rawrag.evaluation.cases import Case, Evidence, Question, Sessions, by_id
from rawrag.evaluation.readers.files import Model, load, load_lines


class Turn(Model):
    turn: int
    timestamp: datetime
    user: str
    assistant: str


class Day(Model):
    date: date
    conversation: list[Turn]


class QA(Model):
    question: str
    answer: str
    question_date: date
    question_type: str
    supporting_evidence: list[str]


def read(path: Path) -> Iterator[Case]:
    if not (people := sorted(path.glob("**/conversations/*/"))):
        raise InputError(f"{path}: expected RHELM's data folder, which holds conversations/ and QA_final/.")
    for person in people:
        messages: Sessions = {}
        for day in (load(file, Day, "RHELM's") for file in sorted(person.glob("*.json"))):
            messages[str(day.date)] = [
                {"id": id, "role": role, "content": text, "created_at": turn.timestamp.replace(tzinfo=UTC)}
                for turn in day.conversation
                for id, role, text in (
                    (f"{day.date}:{turn.turn}", "user", turn.user),
                    (f"{day.date}:{turn.turn}:reply", "assistant", turn.assistant),
                )
            ]
        known, questions = by_id(messages), []
        file = person.parents[1] / "QA_final" / f"low_score_qa_{person.name}_all_validated.jsonl"
        for qa in load_lines(file, QA, "RHELM's"):
            ids = dict.fromkeys(qa.supporting_evidence)
            if ids and ids.keys() <= known.keys():  # other evidence is in e-mails and attachments
                now = datetime.combine(qa.question_date, time.max, UTC)
                evidence = tuple(Evidence.of(known[id]) for id in ids)
                questions.append(Question(qa.question, qa.question_type, qa.answer, now, evidence))
        yield Case(person.name, messages, questions)
