"""Evidence recall on what was held out from fitting, each figure beside that of the wrong query.

    python -m benchmarks.recall --data DIR --stores DIR [--sets lives locomo ...] [--preset paper] [--reranker default]

The embedded histories are kept in --stores, so a second run is quick.
"""

import argparse
import statistics
from dataclasses import replace
from pathlib import Path

from benchmarks import answer_set, dense_lives, histories, task_set
from rawrag import Preset
from rawrag.evaluation import retrieval
from rawrag.evaluation.cases import only, wrong_questions
from rawrag.evaluation.methods import Method, ask

BUDGETS, PAPER_WINDOWS = (512, 2000), (4, 15)
OTHER_BUDGETS = dict.fromkeys(("locomo", "beam", "longmemeval", "faquad", "answers"), (1024, 3840))
SETS = ["lives", "tasks", "answers", *histories.PATHS]
QUIET_TOKENS = 400


def held_out(data, name):
    if name == "lives":
        return [life.case for life in dense_lives.read("held_out")]
    if name == "tasks":
        layouts = task_set.read_people("held_out", data / histories.PATHS["longmemeval"]).items()
        return [
            replace(case, questions=[replace(each, kind=layout) for each in case.questions])
            for layout, cases in layouts
            for case in cases
        ]
    if name == "answers":
        sets = (answer_set.with_questions("held_out", each, histories.read(data, each)) for each in answer_set.SETS)
        return [case for cases in sets for case in cases]
    return histories.half(histories.read(data, name), name, "held_out")


def recalled(memory, cases, methods):
    wrong = wrong_questions(cases)
    return (each for case in cases for each in ask(memory, case.name, case, methods, wrong))


def report(memory, cases, methods):
    methods = [*methods, *(method.control for method in methods)]
    scored = recalled(memory, only(cases, lambda question: question.evidence), methods)
    return retrieval.by_budget(list(map(retrieval.score, scored)))


def silence(memory, cases, method):
    """By whether a turn needs more than standing instructions: how many get no hit, and the tokens that they get."""
    asked = recalled(memory, only(cases, lambda question: question.kind != "style"), [method])
    for needs, group in retrieval.grouped(asked, lambda each: bool(each.question.evidence)).items():
        quiet = [not each.context.hits and each.context.tokens <= QUIET_TOKENS for each in group]
        tokens = statistics.fmean(each.context.tokens for each in group)
        yield f"{'needs' if needs else 'needs no'} memory: {sum(quiet)} of {len(quiet)} quiet, {tokens:.0f} tokens"


def lines(figures):
    def line(label, parts):
        cells = (" / ".join(f"{part[key]:.1f}" for part in parts) for key in ("evidence_recall", "all_evidence"))
        return f"| {label} | {parts[0]['questions']} | {' | '.join(cells)} |"

    budgets = figures["budgets"]
    yield "| | Questions | Evidence recall | All of the evidence |"
    yield line("all", budgets)
    yield line("wrong query", [budget["wrong_query"] for budget in budgets])
    yield from (line(kind, [budget["kinds"][kind] for budget in budgets]) for kind in budgets[0]["kinds"])
    for key in ("outdated_alone", "right_passage_first", "mean_tokens"):
        yield f"{key}: {' / '.join(str(budget[key]) for budget in budgets)}"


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
    parser.add_argument("--sets", nargs="+", default=SETS)
    options = parser.parse_args()
    preset = Preset.named(options.preset)
    for name in options.sets:
        methods = [Method(str(tokens), preset, tokens) for tokens in OTHER_BUDGETS.get(name, BUDGETS)]
        if preset.weights is None:
            methods = [Method(str(windows), replace(preset, keep=windows)) for windows in PAPER_WINDOWS]
        file = options.stores / "-".join(filter(None, [name, options.preset, Path(options.embedder or "").name]))
        cases, models = held_out(options.data, name), {"embedder": options.embedder, "reranker": options.reranker}
        with histories.stored(file, cases, preset=preset, **models) as memory:
            print(f"\n{name}, at {' / '.join(method.name for method in methods)}")
            print(*lines(report(memory, cases, methods)), *silence(memory, cases, methods[-1]), sep="\n", flush=True)


if __name__ == "__main__":
    main()
