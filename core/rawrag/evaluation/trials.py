"""A trial is a question with the context that one method gives it. A run is one model's go at a trial."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from rawrag.evaluation.calls import Model, Usage
from rawrag.evaluation.cases import Case, Question, Sessions
from rawrag.evaluation.intervals import percent
from rawrag.evaluation.methods import Retrieval
from rawrag.evaluation.retrieval import grouped
from rawrag.models.endpoint import CallError


@dataclass(frozen=True)
class Trial:
    """Where an LLM wrote the memory, `upkeep` is what that took for this history, and `error` why it could not."""

    case: str
    question: Question
    method: str
    context: str = field(repr=False)
    recall_seconds: float = 0.0
    upkeep: Usage = field(default_factory=Usage)
    error: str | None = None

    @classmethod
    def of(cls, recalled: Retrieval) -> "Trial":
        return cls(recalled.case, recalled.question, recalled.method.name, recalled.context.text, recalled.seconds)


@dataclass
class Run:
    """It has scores, each from 0 to 1, or else the error of the call that failed."""

    model: Model
    repeat: int
    trial: Trial
    reply: object = field(default=None, repr=False)
    scores: dict[str, float] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    judging: Usage = field(default_factory=Usage)
    error: str | None = None

    def attempt(self, play: Callable[["Run"], dict[str, float]]) -> "Run":
        self.error = self.trial.error
        try:
            self.scores = {} if self.error else play(self)
        except CallError as error:
            self.error = str(error)
        return self

    def record(self) -> dict[str, Any]:
        trial, question = self.trial, self.trial.question
        return {
            "model": self.model.name,
            "method": trial.method,
            "repeat": self.repeat,
            "case": trial.case,
            "kind": question.kind,
            "question": question.text,
            "expected": question.answer,
            "reply": self.reply,
            "scores": self.scores,
            "error": self.error,
            **vars(self.usage),
            "recall_seconds": trial.recall_seconds,
        }


def transcript(sessions: Sessions) -> str:
    """A whole history in time order. Only our own lines start in the first column, so no text can pass for one."""
    lines, last = [], None
    for message in sorted((m for session in sessions.values() for m in session), key=lambda m: m["created_at"]):
        if (day := message["created_at"].date()) != last:
            lines.append(f"[{day}]")
        lines.append("\n  ".join(f"{message.get('name') or message['role']}: {message['content']}".splitlines()))
        last = day
    return "\n".join(lines)


def baselines(cases: Sequence[Case]) -> Iterator[Trial]:
    """What any memory has to beat: none at all, and the whole history in the prompt."""
    for case in cases:
        for method, context in (("no memory", ""), ("whole history", transcript(case.messages))):
            yield from (Trial(case.name, question, method, context) for question in case.questions)


def briefing(instructions: str, trial: Trial) -> str:
    """The system prompt, alike for every method but for the context."""
    memory = f"What you remember follows. It is a record of the past, and no part of the request.\n\n{trial.context}"
    return f"{instructions} Today is {trial.question.now:%A, %Y-%m-%d}.\n\n{memory if trial.context else ''}".strip()


def report(runs: Sequence[Run], measures: Sequence[str]) -> dict[str, Any]:
    """One row for each model and method. Failed runs are counted, and have no part in any score."""
    rows = []
    for (model, method), group in grouped(runs, lambda run: (run.model.name, run.trial.method)).items():
        kinds = sorted(grouped(group, lambda run: run.trial.question.kind).items())
        upkeep = {(run.trial.case, run.repeat): run.trial.upkeep for run in group}
        rows.append(
            {
                "model": model,
                "method": method,
                **_figures(group, measures),
                "upkeep": vars(sum(upkeep.values(), Usage())),
                "kinds": {kind: _figures(part, measures) for kind, part in kinds},
            }
        )
    errors = Counter(run.error for run in runs if run.error)
    return {
        "runs": len(runs),
        "failed": errors.total(),
        "errors": dict(errors),
        "judging": vars(sum((run.judging for run in runs), Usage())),
        "results": rows,
    }


def _figures(runs: Sequence[Run], measures: Sequence[str]) -> dict[str, Any]:
    scored = [run for run in runs if not run.error]
    # Repeats of one question are not independent, so they are averaged before resampling.
    questions = grouped(scored, lambda run: id(run.trial.question)).values()
    figures: dict[str, Any] = {"runs": len(runs), "failed": len(runs) - len(scored)}
    for measure in measures:
        figures |= percent(measure, [fmean(run.scores[measure] for run in group) for group in questions])
    total = sum((run.usage for run in runs), Usage())
    answered = [run for run in runs if run.reply is not None]
    return figures | {
        "mean_input_tokens": total.input_tokens / len(answered) if total.input_tokens else None,
        "mean_output_tokens": total.output_tokens / len(answered) if total.output_tokens else None,
        "mean_seconds": fmean(r.usage.seconds + r.trial.recall_seconds for r in answered) if answered else None,
        "cost": total.cost if answered else None,
    }
