"""Model-written questions about what the assistant said in the public benchmarks' histories, which have few."""

import dataclasses
from collections.abc import Sequence

from benchmarks.task_set import FOLDERS
from rawrag.evaluation.cases import Case, Evidence, Question, by_id, last_date

SETS = ("beam", "longmemeval")


def with_questions(half: str, benchmark: str, cases: Sequence[Case]) -> list[Case]:
    """The cases, with the questions of the half "fit" or "held_out" in place of their own."""
    lines = (FOLDERS[half] / "answers.txt").read_text("utf-8").splitlines()[1:]
    rows = [line.split(" | ") for line in lines]
    found = []
    for case in cases:
        said, now = by_id(case.messages), last_date(case.messages)
        questions = [
            Question(text, "assistant", "", now, (Evidence.of(said[id]),))
            for *where, id, text in rows
            if where == [benchmark, case.name]
        ]
        found.append(dataclasses.replace(case, questions=questions))
    return [case for case in found if case.questions]
