"""BEAM (Tavakoli et al.): one folder for each long chat between a user and an assistant."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, Field

from rawrag.errors import InputError
from rawrag.evaluation.cases import UNDATED, Case, Evidence, Question, Sessions, by_id, last_date
from rawrag.evaluation.readers.files import Model, dated, load

# These ask about the chat as a whole, so no few messages are their evidence.
LEFT_OUT = {"summarization", "event_ordering"}

Anchor = Annotated[datetime, dated("%B-%d-%Y")]


class Turn(Model):
    id: str
    role: str
    content: str
    time_anchor: Anchor | None = None


class Batch(Model):
    turns: list[list[Turn]]
    time_anchor: Anchor | None = None


class Probe(Model):
    question: str
    answer: str = Field("", validation_alias=AliasChoices("answer", "ideal_answer", "expected_compliance"))
    source_chat_ids: Any = None


def read(path: Path) -> Iterator[Case]:
    folders = [path] if _find(path / "chat.json") else sorted(path.glob("*/"), key=lambda p: (len(p.name), p.name))
    chats = [(folder, chat) for folder in folders if (chat := _find(folder / "chat.json"))]
    if not chats:
        raise InputError(f"{path}: expected a BEAM chat's folder, which holds chat.json, or a folder of such folders.")
    for folder, chat in chats:
        messages = _sessions(load(chat, list[Batch], "BEAM's"))
        known, now = by_id(messages), last_date(messages)
        probes = folder / "probing_questions" / "probing_questions.json"
        questions = []
        for kind, group in load(_find(probes) or probes, dict[str, list[Probe]], "BEAM's").items():
            for probe in group:
                ids = dict.fromkeys(_flatten(probe.source_chat_ids))
                evidence = tuple(Evidence.of(known[id]) for id in ids if id in known)
                if evidence and kind not in LEFT_OUT:
                    questions.append(Question(probe.question, kind, probe.answer, now, evidence))
        yield Case(folder.resolve().name, messages, questions)


def _find(path: Path) -> Path | None:
    return next((found for found in (path, path.with_suffix(".json.gz")) if found.is_file()), None)


def _sessions(batches: list[Batch]) -> Sessions:
    sessions, date = {}, UNDATED
    for number, batch in enumerate(batches, 1):
        turns = [turn for exchange in batch.turns for turn in exchange]
        date = batch.time_anchor or next((turn.time_anchor for turn in turns if turn.time_anchor), date)
        sessions[f"batch_{number}"] = [
            {"id": turn.id, "role": turn.role, "content": _unmarked(turn.content), "created_at": date} for turn in turns
        ]
    return sessions


def _unmarked(content: str) -> str:
    """Without the trailing `->-> 1,1`, which the benchmark's generator left to number its plan."""
    return re.sub(r"->-> *\d+,\S+\s*$", "", content).rstrip()


def _flatten(ids: object) -> list[str]:
    if isinstance(ids, dict):
        ids = list(ids.values())
    return [id for part in ids for id in _flatten(part)] if isinstance(ids, list) else [str(ids)]
