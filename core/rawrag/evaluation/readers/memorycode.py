"""MemoryCode (Rakotonirina et al.): a mentor, who plays the user, gives coding instructions and updates them."""

import re
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from rawrag.evaluation.cases import UNDATED, Case, Evidence, Question, Sessions
from rawrag.evaluation.coverage import words
from rawrag.evaluation.readers.files import Model, load


class People(Model):
    mentor: str
    mentee: str


class Session(Model):
    type: list[str]
    topic: list[str]
    text: str
    history_eval_query: list[str]


class Dialogue(Model):
    context: People
    instructions: list[list[tuple[int, int] | int]]  # for each session, the instructions' numbers and versions, or -1
    sessions: list[Session]


def read(path: Path) -> Iterator[Case]:
    """Each coding task needs the latest version of every instruction."""
    for file in sorted(path.glob("**/dialogue_*.json")) if path.is_dir() else [path]:
        dialogue = load(file, Dialogue, "MemoryCode's")
        messages: Sessions = {}
        in_force = {}
        for number, (session, given) in enumerate(zip(dialogue.sessions, dialogue.instructions, strict=False)):
            said = messages[str(number)] = _turns(session.text, dialogue.context, number)
            kinds = zip(session.type, session.topic, strict=False)
            topics = [topic for kind, topic in kinds if kind.startswith("instruction")]
            for instruction, topic in zip(given, topics, strict=False):
                if isinstance(instruction, tuple) and (sentence := _stating(topic, said)):
                    in_force[instruction[0]] = sentence
        now, evidence = UNDATED + timedelta(days=len(messages)), tuple(dict.fromkeys(in_force.values()))
        tasks = dialogue.sessions[-1].history_eval_query if evidence else []
        yield Case(file.stem, messages, [Question(f"Write a {task}.", "task", "", now, evidence) for task in tasks])


def _turns(text: str, people: People, session: int) -> list[dict[str, Any]]:
    _, *parts = re.split(rf"^({re.escape(people.mentor)}|{re.escape(people.mentee)}):", text, flags=re.MULTILINE)
    return [
        {
            "id": f"{session}:{turn}",
            "role": "user" if speaker == people.mentor else "assistant",
            "content": content.strip(),
            "created_at": UNDATED + timedelta(days=session),
        }
        for turn, (speaker, content) in enumerate(zip(parts[::2], parts[1::2], strict=True))
    ]


def _stating(topic: str, said: list[dict[str, Any]]) -> Evidence | None:
    """The set marks sessions, not sentences. This is the mentor's sentence with the most of the topic's words."""
    sentences = [
        Evidence(message["id"], "user", sentence)
        for message in said
        if message["role"] == "user"
        for sentence in re.split(r"(?<=[.!?])\s+", message["content"])
    ]
    wanted, literal = {word[:5] for word in words(topic)}, re.findall(r"'(\S+)'", topic)

    def shared(sentence: Evidence) -> int:
        stems = {word[:5] for word in words(sentence.text)}
        return len(wanted & stems) + 2 * sum(each in sentence.text for each in literal)

    return max(sentences, key=shared, default=None)
