"""Loads the made-up year and its tasks, which ship beside this file."""

import re
import tomllib
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from importlib.resources import files

from rawrag.evaluation.cases import Case, Evidence, Question, Sessions, by_id

TODAY = datetime(2026, 1, 5, 9, tzinfo=UTC)
ANSWER = "answer"  # Where a direct question needs its fact, as a request needs it in an argument.


@dataclass(frozen=True)
class Fact:
    """The accepted spellings of its latest value, and of the one that this replaced."""

    latest: list[str]
    outdated: list[str]
    evidence: Evidence


@dataclass(frozen=True)
class Task(Question):
    """A request for a call to `tool`, or a direct question, which has none."""

    tool: str | None = None
    needs: dict[str, Fact] = field(default_factory=dict)


def load() -> Case:
    folder = files("rawrag.evaluation.actions")
    messages = _entries(folder.joinpath("year.md").read_text("utf-8"))
    labels = tomllib.loads(folder.joinpath("tasks.toml").read_text("utf-8"))
    facts = {}
    for name, label in labels["facts"].items():
        *earlier, latest = (_locate(sentence, messages) for sentence in label["said"])
        facts[name] = Fact(label["latest"], label.get("outdated", []), replace(latest, replaces=tuple(earlier)))
    requests = [
        _task(request["text"], request["tool"], {argument: facts[name] for argument, name in request["needs"].items()})
        for request in labels["requests"]
    ]
    questions = [_task(label["question"], None, {ANSWER: facts[name]}) for name, label in labels["facts"].items()]
    return Case("year", messages, [*requests, *questions])


def _entries(text: str) -> Sessions:
    _, *parts = re.split(r"^## (\S+)$", text, flags=re.MULTILINE)
    sessions: Sessions = {}
    for day, entry in zip(parts[::2], parts[1::2], strict=True):
        content = "\n\n".join(" ".join(paragraph.split()) for paragraph in entry.strip().split("\n\n"))
        date = datetime.fromisoformat(day).replace(hour=18, tzinfo=UTC)
        sessions[day] = [{"id": day, "role": "user", "content": content, "created_at": date}]
    return sessions


def _locate(sentence: str, messages: Sessions) -> Evidence:
    [id] = (id for id, message in by_id(messages).items() if sentence in message["content"])
    return Evidence(id, "user", sentence)


def _task(text: str, tool: str | None, needs: dict[str, Fact]) -> Task:
    answer = "; ".join(f"{argument}: {fact.latest[0]}" for argument, fact in needs.items())
    evidence = tuple(fact.evidence for fact in needs.values())
    return Task(text, "request" if tool else "question", answer, TODAY, evidence, tool=tool, needs=needs)
