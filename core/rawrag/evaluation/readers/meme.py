"""MEME (Jung et al.): facts that change, and facts that depend on them. It marks no message as evidence."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import AliasChoices, Field

from rawrag.evaluation.cases import Case, Question
from rawrag.evaluation.readers.files import Model, load
from rawrag.evaluation.readers.longmemeval import Date, Turn


class Session(Model):
    timestamp: Date
    conversation: list[Turn]


class Probe(Model):
    question: str
    task_type: str
    answer: str | list[str] = Field(validation_alias=AliasChoices("gold_answer", "expected_answer"))


class Round(Model):
    timestamp: Date
    questions: list[Probe]


class Episode(Model):
    episode_id: str
    sessions: list[Session]
    after_questions: Round  # Those asked once the whole history has been told.


def read(path: Path) -> Iterator[Case]:
    for episode in load(path, list[Episode], "MEME's"):
        messages = {
            f"session_{number}": [
                {"id": f"{number}:{place}", "role": turn.role, "content": turn.content, "created_at": session.timestamp}
                for place, turn in enumerate(session.conversation)
            ]
            for number, session in enumerate(episode.sessions, 1)
        }
        questions = []
        for probe in episode.after_questions.questions:
            answer = probe.answer if isinstance(probe.answer, str) else ", ".join(probe.answer)
            questions.append(Question(probe.question, probe.task_type, answer, episode.after_questions.timestamp))
        yield Case(episode.episode_id, messages, questions)
