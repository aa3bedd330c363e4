"""LoCoMo (Maharana et al.): long conversations between two people."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from rawrag.evaluation.cases import Case, Evidence, Question, Sessions, by_id, last_date
from rawrag.evaluation.readers.files import Model, check, dated, load

# Category 5 asks about things that were never said, so it has no evidence to recall.
KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


class Turn(Model):
    speaker: str
    dia_id: str
    text: str
    blip_caption: str | None = None


class Session(Model):
    date_time: Annotated[datetime, dated("%I:%M %p on %d %B, %Y")]


class QA(Model):
    question: str
    answer: str = ""
    evidence: list[str]
    category: int


class Sample(Model):
    sample_id: str
    conversation: dict[str, Any]
    qa: list[QA]


def read(path: Path) -> Iterator[Case]:
    for index, sample in enumerate(load(path, list[Sample], "LoCoMo's")):
        messages = _sessions(sample.conversation, path, f"[{index}].conversation")
        known, now = by_id(messages), last_date(messages)
        questions = []
        for qa in sample.qa:
            ids = dict.fromkeys(re.findall(r"D\d+:\d+", " ".join(qa.evidence)))  # One string may hold several.
            evidence = tuple(Evidence.of(known[id]) for id in ids if id in known)
            if evidence and qa.category in KINDS:
                questions.append(Question(qa.question, KINDS[qa.category], qa.answer, now, evidence))
        yield Case(sample.sample_id, messages, questions)


def _sessions(conversation: dict[str, Any], path: Path, at: str) -> Sessions:
    sessions = {}
    keys = [key for key in conversation if re.fullmatch(r"session_\d+", key)]
    for key in sorted(keys, key=lambda key: int(key.removeprefix("session_"))):
        when = {"date_time": conversation.get(f"{key}_date_time")}
        session = check(when, Session, path, "LoCoMo's", f"{at}.{key}")
        sessions[key] = [
            {
                "id": turn.dia_id,
                "role": "user",
                "name": turn.speaker,
                "content": f"{turn.text} [image: {turn.blip_caption}]" if turn.blip_caption else turn.text,
                "created_at": session.date_time,
            }
            for turn in check(conversation[key], list[Turn], path, "LoCoMo's", f"{at}.{key}")
        ]
    return sessions
