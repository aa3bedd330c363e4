"""Reads dense lives, whose format training/data/lives/README.md describes."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from rawrag.evaluation.cases import Case, Evidence, Question, last_date

FOLDERS = {"fit": Path(__file__).parents[1] / "training/data/lives", "held_out": Path(__file__).with_name("lives")}
_MARK = re.compile(r"\{(fact|rule|change|tip|event|quote)((?: [^ |{}]+)*)\|((?:[^{}]|\{[^{}]*\})*)\}")


class Mark(NamedTuple):
    """A marked stretch of a message. A change has the kind of what it changes, which is in `evidence.replaces`."""

    kind: str
    evidence: Evidence


class Life(NamedTuple):
    case: Case
    marks: list[Mark]


def read(half: str) -> list[Life]:
    return [read_life(file) for file in sorted(FOLDERS[half].glob("*.txt"))]


def read_life(file: Path) -> Life:
    chat, _, requests = file.read_text("utf-8").partition("\n# Requests")
    sessions, marks, named, first_id = {}, [], {}, {}
    for number, line in enumerate(chat.splitlines()):
        if line.startswith("## "):
            day = datetime.fromisoformat(line[3:13]).replace(hour=9, tzinfo=UTC)
            session = sessions[f"s{number}"] = []
        elif role := {"U:": "user", "A:": "assistant"}.get(line[:2]):
            text = line[2:].strip().replace("\\n", "\n")
            said_at = day + timedelta(minutes=len(session))
            session.append({"id": str(number), "role": role, "content": _MARK.sub(r"\3", text), "created_at": said_at})
            for kind, ids, marked in _MARK.findall(text):
                own, *old = ids.split() or [""]
                first = first_id[own] = first_id[old[0]] if old else own
                kind, replaced = named[first] if old else (kind, None)
                replaces = (*replaced.replaces, replaced) if replaced else ()
                marks.append(Mark(kind, Evidence(str(number), role, marked, replaces)))
                named[first] = marks[-1]
    now, questions = last_date(sessions) + timedelta(days=7), []
    for kind, ids, text in (line.split("|", 2) for line in requests.splitlines() if line.count("|") >= 2):
        evidence = tuple(named[first_id[id]].evidence for id in ids.split())
        *earlier, last = turns(text)
        questions.append(Question(last["content"], kind.strip(), "", now, evidence, earlier=tuple(earlier)))
    return Life(Case(file.stem, sessions, questions), marks)


def turns(text: str) -> list[dict[str, str]]:
    """The messages of "a >> b >> c". The last is the user's."""
    parts = text.strip().replace("\\n", "\n").split(" >> ")
    return [{"role": ("assistant", "user")[(len(parts) - at) % 2], "content": part} for at, part in enumerate(parts)]
