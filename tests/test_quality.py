"""A change that costs recall fails here. After one that gains, record the new counts: python -m tests.test_quality"""

import functools
import json
from pathlib import Path

import pytest

from benchmarks import histories, task_set
from rawrag.evaluation.actions import year
from rawrag.evaluation.coverage import covered

BASELINE = Path(__file__).with_name("quality.json")
BUDGETS = 512, 2000
SLACK = 2  # cases, since processors round the embedder's products differently
WRONG_QUERY = "Tell me a joke"


def action_test():
    case = year.load()
    for task in case.questions:
        facts = task.needs.values()
        yield f"action test, {task.kind}s", case, task, [(fact.evidence, fact.outdated_evidence) for fact in facts]


def own_lives():
    for case, needs in [*task_set.read_own_lives("fit"), *task_set.read_own_lives("held_out")]:
        yield from (("tasks in a person's own life", case, *pair) for pair in zip(case.questions, needs, strict=True))


@functools.cache
def measured():
    counts, tasks = {}, [*action_test(), *own_lives()]
    with histories.stored(":memory:", {case.name: case for _, case, _, _ in tasks}.values()) as memory:
        for name, case, task, needs in tasks:
            for budget in BUDGETS:
                recall = functools.partial(memory.recall, user_id=case.name, now=task.now, max_tokens=budget)
                text, blind = recall(task.text).text, recall(WRONG_QUERY).text
                missing = [outdated for current, outdated in needs if not covered(text, [current])[0]]
                found = {
                    "cases": 1,
                    "every fact": not missing,
                    "outdated alone": any(covered(text, list(filter(None, missing)))),
                    "every fact, by the wrong query": all(covered(blind, [current for current, _ in needs])),
                }
                row = counts.setdefault(f"{name}, {budget} tokens", dict.fromkeys(found, 0))
                row.update({key: row[key] + value for key, value in found.items()})
    return counts


@pytest.mark.parametrize("name", json.loads(BASELINE.read_bytes()))
def test_recall_holds_its_baseline(name):
    now, baseline = measured()[name], json.loads(BASELINE.read_bytes())[name]
    assert now["cases"] == baseline["cases"]
    assert now["every fact"] >= baseline["every fact"] - SLACK
    assert now["outdated alone"] <= baseline["outdated alone"] + SLACK
    assert now["every fact"] > 1.5 * now["every fact, by the wrong query"]


if __name__ == "__main__":
    BASELINE.write_text(json.dumps(measured(), indent=2) + "\n")
