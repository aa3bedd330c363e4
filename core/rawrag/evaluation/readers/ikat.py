"""TREC iKAT: turns with follow-ups, each labelled with the statements about its speaker that it needs."""

import random
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from pydantic import AliasChoices, Field

from rawrag.evaluation.actions import year
from rawrag.evaluation.cases import Case, Evidence, Question, Sessions
from rawrag.evaluation.readers.files import Model, load


class Turn(Model):
    utterance: str = Field(validation_alias=AliasChoices("utterance", "user_utterance"))
    resolved_utterance: str = ""
    response: str = ""
    needs: list[str] = Field(validation_alias=AliasChoices("ptkb_provenance", "relevant_ptkbs"))


class Topic(Model):
    number: str
    ptkb: dict[str, str] | list[str]
    turns: list[Turn] = Field(validation_alias=AliasChoices("turns", "responses"))


def topics(path: Path) -> Iterator[tuple[str, Topic]]:
    for file in sorted(path.glob("**/*_topics.json")) if path.is_dir() else [path]:
        yield from ((f"{file.stem}-{topic.number}", topic) for topic in load(file, list[Topic], "iKAT's"))


def read(path: Path) -> Iterator[Case]:
    """A dozen statements alone would fit any budget, so they are spread over the action test's dense year."""
    dense = year.load().messages
    for name, topic in topics(path):
        yield among(dense, name, topic)


def among(history: Sessions, name: str, topic: Topic) -> Case:
    """The topic's case, with each of its statements at the end of one of the history's sessions."""
    statements = topic.ptkb if isinstance(topic.ptkb, dict) else {text: text for text in topic.ptkb}
    messages = {id: list(session) for id, session in history.items()}
    chance, evidence = random.Random(name), {}
    for number, (key, text) in enumerate(statements.items()):
        session = chance.choice(list(messages.values()))
        session.append(
            {"id": f"ptkb{number}", "role": "user", "content": text, "created_at": session[-1]["created_at"]}
        )
        evidence[key] = Evidence.of(session[-1])
    now = max(session[-1]["created_at"] for session in messages.values()) + timedelta(days=7)
    questions: list[Question] = []
    earlier: tuple[dict[str, str], ...] = ()
    for turn in topic.turns:
        if needed := tuple(evidence[key] for key in dict.fromkeys(turn.needs) if key in evidence):
            kind = "follow-up" if earlier else "opening"
            questions.append(Question(turn.utterance, kind, turn.response, now, needed, earlier=earlier))
        earlier += ({"role": "user", "content": turn.utterance}, {"role": "assistant", "content": turn.response})
    return Case(name, messages, questions)
