"""Memora (Uddin et al.): preferences and lists that are added, changed and dropped, among idle chat."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from rawrag.errors import InputError
from rawrag.evaluation.cases import Case, Evidence, Question, Sessions
from rawrag.evaluation.readers.files import Model, load

KINDS = ("remembering", "recommending")  # "reasoning" adds up dozens of sessions


class Turn(Model):
    turn: int
    speaker: str
    message: str
    share_memory: bool = False


class Session(Model):
    session_id: int
    date: date
    conversation: list[Turn]


class Probe(Model):
    question: str
    question_date: date
    memory_evidence: Any = None


class Probes(Model):
    questions: dict[str, list[Probe]]


def read(path: Path) -> Iterator[Case]:
    if not (files := sorted(path.glob("**/evaluation_questions_*.json"))):
        raise InputError(f"{path}: expected a Memora person's folder, or a folder of such folders.")
    for file in files:
        messages: Sessions = {}
        shared: dict[int, Evidence] = {}
        for each in sorted(file.parent.glob("conversations/*.json")):
            session = load(each, Session, "Memora's")
            said = messages[str(session.session_id)] = [_message(session, turn) for turn in session.conversation]
            for turn, message in zip(session.conversation, said, strict=True):
                if turn.share_memory and message["role"] == "user":
                    shared.setdefault(session.session_id, Evidence.of(message))
        questions = []
        for kind, probes in load(file, Probes, "Memora's").questions.items():
            for probe in probes if kind in KINDS else ():
                ids = dict.fromkeys(_session_ids(probe.memory_evidence))
                if evidence := tuple(shared[id] for id in ids if id in shared):
                    now = datetime.combine(probe.question_date, time.max, UTC)
                    questions.append(Question(probe.question, kind, "", now, evidence))
        yield Case(file.parent.name, messages, questions)


def _message(session: Session, turn: Turn) -> dict[str, Any]:
    return {
        "id": f"{session.session_id}:{turn.turn}",
        "role": "user" if turn.speaker == "user_agent" else "assistant",
        "content": turn.message,
        "created_at": datetime.combine(session.date, time.min, UTC) + timedelta(seconds=session.session_id),
    }


def _session_ids(evidence: object, named: bool = False) -> Iterator[int]:
    """Each sort of question nests them in its own way, under a key with "session" in it."""
    if isinstance(evidence, dict):
        for key, value in evidence.items():
            yield from _session_ids(value, "session" in key and "count" not in key)
    elif isinstance(evidence, list):
        for value in evidence:
            yield from _session_ids(value, named)
    elif named and isinstance(evidence, int):
        yield evidence
