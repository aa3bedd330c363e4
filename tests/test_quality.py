"""A change that costs recall fails here. After one that gains, record the new figures: python -m tests.test_quality"""

import functools
import json
from pathlib import Path

import pytest

from benchmarks import dense_lives, histories, recall, task_set
from rawrag import Preset
from rawrag.evaluation.actions import year
from rawrag.evaluation.cases import sample
from rawrag.evaluation.methods import Method

BASELINE = Path(__file__).with_name("quality.json")
SETS = {
    "action test": lambda: [year.load()],
    "tasks in a person's own life": lambda: task_set.read_own_lives("held_out"),
    "dense lives": lambda: sample([life.case for life in dense_lives.read("held_out")], 200),
}
SLACK = 5  # points, since processors round the embedder's products differently


@functools.cache
def measured(name):
    with histories.stored(":memory:", cases := SETS[name]()) as memory:
        report = recall.report(memory, cases, [Method(str(tokens), Preset(), tokens) for tokens in recall.BUDGETS])
    return {
        str(budget["max_tokens"]): {
            "every fact": budget["all_evidence"],
            "outdated alone": budget["outdated_alone"],
            "every fact, by the wrong query": budget["wrong_query"]["all_evidence"],
        }
        for budget in report["budgets"]
    }


@pytest.mark.parametrize("name", json.loads(BASELINE.read_bytes()))
@pytest.mark.parametrize("tokens", list(map(str, recall.BUDGETS)))
def test_recall_holds_its_baseline(name, tokens):
    now, baseline = measured(name)[tokens], json.loads(BASELINE.read_bytes())[name][tokens]
    assert now["every fact"] >= baseline["every fact"] - SLACK
    assert now["outdated alone"] <= baseline["outdated alone"] + SLACK
    assert now["every fact"] > now["every fact, by the wrong query"] + 2 * SLACK


if __name__ == "__main__":
    BASELINE.write_text(json.dumps({name: measured(name) for name in SETS}, indent=2) + "\n")
