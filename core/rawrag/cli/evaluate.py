"""`rawrag eval`: evidence recall, the ablations, answers and the action test."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from rawrag.cli import evaluate_tables as tables
from rawrag.cli.evaluate_models import ModelOptions, with_model_options
from rawrag.cli.evaluate_options import (
    Budgets,
    Embedder,
    File,
    Format,
    Json,
    Limit,
    PresetName,
    Reranker,
    Seed,
    budget_methods,
    check_output,
    choose_preset,
    json_lines,
    load_cases,
    recall_with_progress,
)
from rawrag.errors import InputError

app = typer.Typer(help="Measure recall, answers and actions, on benchmarks or your own data.", no_args_is_help=True)

BUDGETS = [512, 1024, 2048, 3840]
WITH_EVIDENCE = {
    "locomo": "Evidence recall on a LoCoMo file.",
    "longmemeval": "Evidence recall on a LongMemEval file.",
    "beam": "Evidence recall on a BEAM chat's folder, or a folder of them.",
    "squad": "Evidence recall on a file in SQuAD's format, such as FaQuAD.",
    "memora": "Evidence recall on a Memora person's folder, or a folder of them.",
    "rhelm": "Evidence recall on RHELM's data folder.",
    "ikat": "Evidence recall on a file of TREC iKAT's topics, or a folder of them.",
    "memorycode": "Evidence recall on a MemoryCode dialogue, or a folder of them.",
    "custom": "Evidence recall on your own conversations and questions.",
}


def _recall_command(format: str) -> Callable[..., None]:
    def command(
        file: File,
        max_tokens: Budgets = None,
        keep: Annotated[list[int] | None, typer.Option(min=1, help="Or this many hits. Repeat for several.")] = None,
        preset: PresetName = "default",
        embedder: Embedder = None,
        reranker: Reranker = None,
        limit: Limit = None,
        seed: Seed = 0,
        plot: Annotated[Path | None, typer.Option(help="Draw recall against budget: a .png, .svg or .pdf.")] = None,
        misses: Annotated[Path | None, typer.Option(help="Write the missed evidence here, as JSON Lines.")] = None,
        as_json: Json = False,
    ) -> None:
        from rawrag.evaluation import retrieval
        from rawrag.evaluation.methods import Method

        if plot:
            from rawrag.evaluation import plot as plotting

            plotting.check_path(plot)
        check_output(plot, file)
        check_output(misses, file)
        if keep and max_tokens:
            raise InputError("Give either --max-tokens or --keep.")
        chosen = choose_preset(preset, reranker)
        methods = [Method(f"best {count}", replace(chosen, keep=count)) for count in sorted(set(keep or ()))]
        methods = methods or budget_methods(chosen, max_tokens or BUDGETS)
        methods += [method.control for method in methods]
        cases = load_cases(format, file, limit, seed, "evidence")
        scores = [retrieval.score(recalled) for recalled in recall_with_progress(cases, methods, embedder)]
        settings = {"format": format, "preset": preset, "embedder": embedder, "reranker": chosen.reranker}
        report = settings | retrieval.by_budget(scores)
        tables.show(report, tables.recall, as_json)
        with json_lines(misses) as write:
            for miss in retrieval.misses(scores):
                write(miss)
        if plot:
            plotting.draw(report, plot)

    return command


for _format, _help in WITH_EVIDENCE.items():
    app.command(_format, help=_help)(_recall_command(_format))


@app.command()
@with_model_options
def ablations(
    format: Format,
    file: File,
    preset: Annotated[list[str] | None, typer.Option(help="Vary only this one: paper or default.")] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="One budget for all, not each preset's own.")] = None,
    embedder: Embedder = None,
    reranker: Reranker = None,
    limit: Limit = None,
    seed: Seed = 0,
    as_json: Json = False,
    *,
    models: ModelOptions,
) -> None:
    """Change one thing at a time: the paper's ablations, and the default's signals. With --url, score answers too."""
    from rawrag.evaluation import retrieval
    from rawrag.evaluation.ablations import compare, variants
    from rawrag.evaluation.rewriting import Extraction
    from rawrag.evaluation.trials import Trial

    check_output(models.runs, file)
    readers = models.connect()
    names = dict.fromkeys(preset or ["paper", "default"])
    families = [variants(name, choose_preset(name, reranker), max_tokens) for name in names]
    cases = load_cases(format, file, limit, seed, "answer" if readers else "evidence")
    scores, trials = [], []
    for recalled in recall_with_progress(cases, [method for family in families for method in family], embedder):
        if recalled.question.evidence:
            scores.append(retrieval.score(recalled))
        if readers:
            trials.append(Trial.of(recalled))
    report: dict[str, Any] = {"format": format, "ablations": compare(scores, families) if scores else []}
    if readers:
        base = families[0][0]
        facts = Extraction(replace(base, name=f"{base.name}: extracted facts"), embedder, models.concurrency)
        report |= models.answer(readers, trials, [(case, facts.trials) for case in cases])
    tables.show(report, tables.ablations, as_json)


@app.command()
@with_model_options
def answers(
    format: Format,
    file: File,
    max_tokens: Budgets = None,
    preset: PresetName = "default",
    embedder: Embedder = None,
    reranker: Reranker = None,
    baselines: Annotated[bool, typer.Option(help="Also answer with no memory, and with the whole history.")] = True,
    limit: Limit = None,
    seed: Seed = 0,
    as_json: Json = False,
    *,
    models: ModelOptions,
) -> None:
    """Have a model answer from what is recalled, and score it by token F1 and by a judge."""
    from rawrag.evaluation import trials

    check_output(models.runs, file)
    if not (readers := models.connect()):
        raise InputError("Scoring answers needs a model. Give --url and --model.")
    methods = budget_methods(choose_preset(preset, reranker), max_tokens)
    cases = load_cases(format, file, limit, seed, "answer")
    given = list(trials.baselines(cases)) if baselines else []
    given += map(trials.Trial.of, recall_with_progress(cases, methods, embedder))
    tables.show({"format": format, "preset": preset, **models.answer(readers, given)}, tables.answers, as_json)


@app.command()
@with_model_options
def actions(
    max_tokens: Budgets = None,
    preset: PresetName = "default",
    embedder: Embedder = None,
    reranker: Reranker = None,
    limit: Limit = None,
    seed: Seed = 0,
    as_json: Json = False,
    *,
    models: ModelOptions,
) -> None:
    """The action test: tool calls that need a remembered fact. Without --url, it checks only the contexts."""
    from rawrag.evaluation.actions import scoring, year
    from rawrag.evaluation.cases import sample
    from rawrag.evaluation.rewriting import summary_trials
    from rawrag.evaluation.trials import Trial, baselines

    check_output(models.runs)
    actors = models.connect()
    methods = [scoring.five_excerpts(), *budget_methods(choose_preset(preset, reranker), max_tokens)]
    [case] = cases = sample([year.load()], limit, seed)
    trials = [*baselines(cases), *map(Trial.of, recall_with_progress(cases, methods, embedder))]
    report: dict[str, Any] = {
        "measured": "contexts and tool calls" if actors else "contexts only",
        "contexts": scoring.contexts(trials),
    }
    if actors:
        report |= models.run(actors, trials, [(case, summary_trials)], scoring.act, scoring.MEASURES)
    tables.show(report, tables.actions, as_json)
