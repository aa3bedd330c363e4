"""Evidence recall on the public benchmarks, and what the task set's contexts hold, through the public API.

    python -m benchmarks.recall --data DIR --stores DIR [--preset paper] [--reranker default]

The embedded histories are kept in --stores, so a second run is quick.
"""

import argparse
import dataclasses
import statistics
import time
from pathlib import Path

import numpy as np

from benchmarks import answer_set, histories, task_set
from rawrag import Preset
from rawrag.evaluation.coverage import covered

BUDGETS, PAPER_WINDOWS, TASK_BUDGET = (1024, 3840), (4, 15), 2048


def percent(values):
    return f"{100 * np.mean(values):.1f}"


def question_figures(memory, cases, preset):
    """As table cells: recall at each budget, and at the larger one the recall of what only the assistant said."""
    if preset.weights is None:
        limits = [{"preset": dataclasses.replace(preset, keep=windows)} for windows in PAPER_WINDOWS]
    else:
        limits = [{"preset": preset, "max_tokens": tokens} for tokens in BUDGETS]
    recalls, of_assistant, asked_of_assistant, seconds = [], [], [], []
    for case in cases:
        for question in case.questions:
            found = []
            for limit in limits:
                started = time.perf_counter()
                context = memory.recall(question.text, user_id=case.name, now=question.now, record_use=False, **limit)
                seconds.append(time.perf_counter() - started)
                found.append(covered(context.text, question.evidence))
            recalls.append([np.mean(each) for each in found])
            theirs = [held for held, each in zip(found[-1], question.evidence, strict=True) if each.role != "user"]
            of_assistant += theirs
            asked_of_assistant += theirs if "did you" in question.text else []
    cells = [" / ".join(map(percent, zip(*recalls, strict=True))), f"{1000 * statistics.median(seconds[::2]):.0f} ms"]
    notes = {"the assistant's": of_assistant, "asked for as such": asked_of_assistant}
    return " | ".join([*cells, ", ".join(f"{name} {sum(each)} of {len(each)}" for name, each in notes.items() if each)])


def task_figures(memory, people, preset):
    """As table cells: every needed fact; an outdated value alone; the assistant's fact, where one is needed."""
    outcomes, of_assistant = [], []
    for case, all_needs in people:
        for task, needs in zip(case.questions, all_needs, strict=True):
            options = {"now": task.now, "max_tokens": TASK_BUDGET, "preset": preset, "record_use": False}
            text = memory.recall(task.text, user_id=case.name, **options).text
            outcomes.append(task_set.outcome(text, needs))
            of_assistant += [need.current.text in text for need in needs if need.current.role != "user"]
    return " | ".join(map(percent, [*zip(*outcomes, strict=True), of_assistant]))


def arguments(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--stores", type=Path, required=True)
    return parser


def main():
    parser = arguments(__doc__)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--embedder")
    parser.add_argument("--reranker")
    parser.add_argument("--sets", nargs="+", default=[*histories.PATHS, "tasks"])
    options = parser.parse_args()
    preset = Preset.named(options.preset)

    def stored(name, cases):
        file = options.stores / "-".join(filter(None, [name, options.preset, Path(options.embedder or "").name]))
        return histories.stored(file, cases, preset=preset, embedder=options.embedder, reranker=options.reranker)

    for name in options.sets:
        if name != "tasks":
            with stored(name, cases := histories.read(options.data, name)) as memory:
                print(f"| {name} | {question_figures(memory, cases, preset)} |", flush=True)
                if name in answer_set.SETS:
                    figures = question_figures(memory, answer_set.with_questions("held_out", name, cases), preset)
                    print(f"| {name}, about answers | {figures} |", flush=True)
            continue
        for layout, people in task_set.read_people("held_out", options.data / histories.PATHS["longmemeval"]).items():
            with stored("held_out", [person.case for person in people]) as memory:
                print(f"| tasks, {layout} | {task_figures(memory, people, preset)} |", flush=True)


if __name__ == "__main__":
    main()
