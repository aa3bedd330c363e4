"""Draws how well scores are calibrated, and recall against the tokens spent beside the peers, on held-out data.

python -m benchmarks.plots --data DIR --stores DIR --out DIR
"""

import importlib
from pathlib import Path
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure

from benchmarks import histories, recall, speed
from rawrag import Preset
from rawrag.evaluation.cases import only, sample
from rawrag.evaluation.coverage import covered, evidence_recall
from rawrag.evaluation.methods import Method

CALIBRATED = {"lives": "dense lives", "rhelm": "RHELM", "memora": "Memora", "locomo": "LoCoMo", "beam": "BEAM"}
EDGES = [0, 0.003, 0.01, 0.03, 0.1, 0.25, 0.5, 1.01]
FEWEST_HITS, MOST_QUESTIONS = 15, 400
BUDGETS = [256, 512, 1024, 2000]
PEERS = ["paper's recipe, no reranker", "LangChain", "LlamaIndex"]


def is_needed(hit, question):
    return any(any(covered(hit.text, [each, *each.replaces])) for each in question.evidence)


def calibration(axes, label, memory, cases):
    asked = recall.recalled(memory, sample(cases, MOST_QUESTIONS), [Method("rawrag", Preset())])
    scores, needed = np.array(
        [(hit.score, is_needed(hit, each.question)) for each in asked for hit in each.context.hits]
    ).T
    bins = [rows for at in range(1, len(EDGES)) if (rows := np.digitize(scores, EDGES) == at).sum() >= FEWEST_HITS]
    points = [(scores[rows].mean(), needed[rows].mean()) for rows in bins]
    print(label, ", ".join(f"{score:.3f}: {share:.3f}" for score, share in points))
    axes.plot(*zip(*points, strict=True), "o-", label=label)


def spending(axes, memory, cases):
    """A peer gets a follow-up with the turns before it, and is charged nothing for dates or labels."""
    cases = only(cases, lambda question: question.evidence)
    budgets = recall.report(memory, cases, [Method(str(tokens), Preset(), tokens) for tokens in BUDGETS])["budgets"]
    axes.plot(*([each[key] for each in budgets] for key in ("mean_tokens", "evidence_recall")), "o-k", label="rawrag")
    axes.plot(BUDGETS, [each["wrong_query"]["evidence_recall"] for each in budgets], ":k", label="rawrag, wrong query")
    for name in PEERS:
        module, variant = speed.SYSTEMS[name]
        system, found = importlib.import_module(f"benchmarks.systems.{module}").System(None, variant), []
        for case in cases:
            system.index(case.name, case.messages)
            for question in case.questions:
                query = "\n".join([*(each["content"] for each in question.earlier), question.text])
                found.append((question, system.recall(case.name, query)))
        given = [[(each, speed.within_budget(texts, tokens)) for each, texts in found] for tokens in BUDGETS]
        spent = [fmean(speed.count(text) for _, text in pairs) for pairs in given]
        recalls = [100 * fmean(evidence_recall(text, each.evidence) for each, text in pairs) for pairs in given]
        print(name, ", ".join(f"{tokens:.0f}: {share:.1f}" for tokens, share in zip(spent, recalls, strict=True)))
        axes.plot(spent, recalls, ".--", label=name)


def new_axes(**labels):
    axes = Figure(figsize=(7, 4), layout="constrained").subplots()
    axes.set(**labels)
    axes.grid(alpha=0.3)
    return axes


def main():
    parser = recall.arguments(__doc__)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    scores = new_axes(xscale="log", yscale="log", xlabel="Mean score of the hits", ylabel="Share that held evidence")
    scores.plot([0.001, 1], [0.001, 1], ":k")
    tokens = new_axes(xlabel="Mean tokens spent", ylabel="Evidence recall on the dense lives, %", ylim=(0, 100))
    for name, label in CALIBRATED.items():
        cases = recall.held_out(options.data, name)
        with histories.stored(options.stores / f"{name}-default", cases) as memory:
            calibration(scores, label, memory, cases)
            if name == "lives":
                spending(tokens, memory, cases)
    for axes, name in ((scores, "calibration"), (tokens, "tokens")):
        axes.legend()
        axes.figure.savefig(options.out / f"{name}.png", dpi=100)


if __name__ == "__main__":
    main()
