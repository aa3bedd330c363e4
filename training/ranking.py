"""Fits the ranking's weights, and reports each benchmark with weights that were fitted without it.

    python -m training.ranking --data DIR --stores DIR [--write] [--signals]

--write saves the weights fitted on all three benchmarks and the task set's fitting half. --signals shows what each
signal gains on the benchmark that was left out.
"""

import json
from pathlib import Path

import numpy as np

import rawrag.recall
from benchmarks import answer_set, histories, task_set
from benchmarks.recall import arguments, question_figures
from rawrag import Preset
from training import fitting

SAY = {"locomo": 2, "beam": 1, "longmemeval": 0.3}  # larger sets count for more, though not in proportion


def surprise(examples, weights):
    """The mean of -log(the likelihood given to the evidence)."""
    losses = []
    for example in examples:
        logits = example.log_counts + sum(weight * example.values[name] for name, weight in weights.items())
        odds = np.exp(logits - logits.max())
        losses.append(np.mean([np.log(odds.sum() / odds[rows].sum()) for rows in example.targets]))
    return np.mean(losses)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--signals", action="store_true")
    options = parser.parse_args()
    cases = {name: histories.read(options.data, name) for name in SAY}
    memories = {name: histories.stored(options.stores / f"{name}-default", cases[name]) for name in SAY}
    examples = {name: fitting.question_examples(memories[name], cases[name]) for name in SAY}
    layouts = task_set.read_people("fit", options.data / histories.PATHS["longmemeval"])
    people = [person for each in layouts.values() for person in each]
    people += task_set.read_advised(options.data / histories.PATHS["longmemeval"])
    with histories.stored(options.stores / "fit-default", [person.case for person in people]) as memory:
        of_tasks = fitting.task_weights(memory, people)
    about_answers = (
        fitting.question_examples(memories[name], answer_set.with_questions("fit", name, cases[name]), by_user=False)
        for name in answer_set.SETS
    )
    of_tasks["answer"] = fitting.fit(
        [(each, 1) for each in about_answers], fitting.USED["answer"], fitting.FEWEST_EXAMPLES
    )

    def without(left_out):
        return [(examples[name], say) for name, say in SAY.items() if name != left_out]

    if options.write:
        weights = fitting.all_weights(without(None), of_tasks)
        Path(rawrag.recall.__file__).with_name("weights.json").write_text(json.dumps(weights, indent=2) + "\n")
    for name in SAY:
        preset = Preset(weights=fitting.all_weights(without(name), of_tasks))
        print(f"| {name}, left out | {question_figures(memories[name], cases[name], preset)} |", flush=True)
    if options.signals:

        def left_out_surprise(signals):
            return np.array([surprise(examples[name], fitting.fit(without(name), signals)) for name in SAY])

        used = fitting.USED["conversation"]
        with_all = left_out_surprise(used)
        for signal in used:
            gains = left_out_surprise([other for other in used if other != signal]) - with_all
            print(f"| {signal} | " + " | ".join(f"{gain:+.3f}" for gain in gains) + " |", flush=True)


if __name__ == "__main__":
    main()
