"""Scores a tool call by its arguments alone, and a context by whether it held what was needed."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, cast

from rawrag import Preset
from rawrag.evaluation.actions.tools import TOOLS
from rawrag.evaluation.actions.year import ANSWER, Task
from rawrag.evaluation.cases import Evidence
from rawrag.evaluation.coverage import covered
from rawrag.evaluation.intervals import percent
from rawrag.evaluation.methods import Method
from rawrag.evaluation.retrieval import grouped
from rawrag.evaluation.trials import Run, Trial, briefing
from rawrag.models.endpoint import Reply
from rawrag.text.tokens import DEFAULT_ENCODING, exact_counter

MEASURES = ("success", "outdated", "no_valid_call")

ASSISTANT = (
    "You are a project manager's assistant. Carry out the request with exactly one tool call, and ask nothing back. "
    "Follow the user's habits and rules as they now stand. Leave empty any argument that you cannot fill."
)
RESPONDENT = "You are a project manager's assistant. Answer in a few words, with the value as it now stands."


def five_excerpts() -> Method:
    """Plain vector search, as in the published test."""
    return Method("five excerpts", replace(Preset.named("paper"), reranker=None, keep=5))


def mentions(text: str, spellings: Sequence[str]) -> bool:
    """Whether the text has one of them as whole words. Case, punctuation and leading zeros don't count."""

    def plain(text: str) -> str:
        return " ".join(["", *(word.lstrip("0") or "0" for word in re.findall(r"\d+|[^\W\d_]+", text.lower())), ""])

    return any(plain(spelling) in plain(text) for spelling in spellings)


def act(run: Run) -> dict[str, float]:
    task = cast(Task, run.trial.question)
    instructions = briefing(ASSISTANT if task.tool else RESPONDENT, run.trial)
    reply, run.usage = run.model.ask(instructions, task.text, tools=TOOLS if task.tool else (), repeat=run.repeat)
    run.reply = reply.tool_calls or reply.text
    return mark(task, _arguments(reply, task.tool) if task.tool else {ANSWER: reply.text})


def mark(task: Task, arguments: Mapping[str, object] | None) -> dict[str, float]:
    latest, outdated = [], []
    for argument, fact in task.needs.items():
        given = str((arguments or {}).get(argument, ""))
        latest.append(mentions(given, fact.latest))
        # An answer may say what a value used to be. A call that names both would act on both.
        outdated.append(mentions(given, fact.outdated) and bool(task.tool or not latest[-1]))
    return {
        "success": float(all(latest) and not any(outdated)),
        "outdated": float(any(outdated)),
        "no_valid_call": float(arguments is None),
    }


def _arguments(reply: Reply, tool: str) -> dict[str, object] | None:
    """Those of the first call to the right tool, if they are a JSON object."""
    written = next((arguments for name, arguments in reply.tool_calls if name == tool), None)
    try:
        arguments = json.loads(written) if isinstance(written, str) else written
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def contexts(trials: Sequence[Trial]) -> list[dict[str, Any]]:
    """For each method and kind of task: how often the context held every latest value, or an old one in its place."""
    count = exact_counter(DEFAULT_ENCODING)
    rows = []
    for (kind, method), group in grouped(trials, lambda trial: (trial.question.kind, trial.method)).items():
        held, outdated = zip(*map(_held, group), strict=True)
        tokens = {context: count(context) for context in {trial.context for trial in group}}
        rows.append(
            {
                "kind": kind,
                "method": method,
                "tasks": len(group),
                **percent("held", held),
                **percent("outdated_only", outdated),
                "mean_tokens": round(fmean(tokens[trial.context] for trial in group), 1),
            }
        )
    return sorted(rows, key=lambda row: row["kind"] != "request")


def _held(trial: Trial) -> tuple[bool, bool]:
    def holds(evidence: Evidence, spellings: Sequence[str]) -> bool:
        # The value alone is not enough: a name or a weekday also turns up where it says nothing of the fact.
        return covered(trial.context, [evidence])[0] and mentions(trial.context, spellings)

    facts = cast(Task, trial.question).needs.values()
    missing = [fact for fact in facts if not holds(fact.evidence, fact.latest)]
    return not missing, any(holds(old, fact.outdated) for fact in missing for old in fact.evidence.replaces)
