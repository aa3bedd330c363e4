"""Shows the reports of `rawrag eval`. Every table is made from the same figures that `--json` prints."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import typer

Report = dict[str, Any]
Rows = list[list[str]]  # The first is the heading.
Blocks = Iterator[Rows | str]


def show(report: Report, layout: Callable[[Report], Blocks], as_json: bool) -> None:
    """A run with failed calls ends with status 1, so that no script takes it for a whole one."""
    if as_json:
        typer.echo(json.dumps(report, indent=2))
    else:
        typer.echo("\n\n".join(_plain(block) if isinstance(block, str) else _table(block) for block in layout(report)))
    if report.get("failed"):
        typer.echo(f"\n{report['failed']:,} of {report['runs']:,} runs failed, and are in no score.", err=True)
        for error, count in report["errors"].items():
            typer.echo(f"{count:>6,}  {_plain(error)}", err=True)
        typer.echo("The same command will make only the calls that failed.", err=True)
        raise typer.Exit(1)


def recall(report: Report) -> Blocks:
    budgets = report["budgets"]

    def row(label: str, count: int, figures: Iterable[Report]) -> list[str]:
        return [label, f"{count:,}", *(_percent(figure, "evidence_recall") for figure in figures)]

    rows = [["", "n", *(f"{b['max_tokens']:,} tokens" if b["max_tokens"] else f"best {b['keep']}" for b in budgets)]]
    rows.append(row("all questions", report["questions"], budgets))
    for part, label, unit in (("kinds", "  {}", "questions"), ("roles", "evidence by the {}", "messages")):
        for name, first in budgets[0][part].items() if len(budgets[0][part]) > 1 else ():
            rows.append(row(label.format(name), first[unit], (budget[part][name] for budget in budgets)))
    rows.append(row("with the wrong query", report["questions"], (budget["wrong_query"] for budget in budgets)))
    if report["format"] == "squad":
        rows.append(["right passage first", "", *(f"{budget['right_passage_first']:.1f}" for budget in budgets)])
    rows.append(["mean tokens", "", *(_number(budget["mean_tokens"]) for budget in budgets)])
    yield f"Evidence recall in %, with 95% intervals: {report['format']}, {report['preset']} preset"
    yield rows
    yield f"Indexing took {report['index_seconds']:,.1f} s, and the median recall {report['median_recall_ms']:,.1f} ms."


def ablations(report: Report) -> Blocks:
    if report["ablations"]:
        yield f"Evidence recall in %, with 95% intervals, on {report['ablations'][0]['questions']:,} questions"
        yield [["", "recall", "change", "tokens"]] + [
            [row["method"], _percent(row, "evidence_recall"), _percent(row, "change", "+"), _number(row["mean_tokens"])]
            for row in report["ablations"]
        ]
    yield from answers(report) if "results" in report else ["Extracted facts need a model: give --url and --model."]


def answers(report: Report) -> Blocks:
    yield from _runs(report, "answers", {"accuracy": "accuracy", "f1": "token F1"})
    yield f"{report['judge']} was the judge, which took {_usage(report['judging'])}."


def actions(report: Report) -> Blocks:
    yield "Tasks whose context held every needed value, in %, with 95% intervals"
    yield [["", "n", "held", "outdated only", "tokens"]] + [
        [
            f"{row['kind']}s: {row['method']}",
            str(row["tasks"]),
            _percent(row, "held"),
            f"{row['outdated_only']:.1f}",
            _number(row["mean_tokens"]),
        ]
        for row in report["contexts"]
    ]
    if "results" in report:
        measures = {"success": "success", "outdated": "outdated"}
        yield from _runs(report, "requests", measures | {"no_valid_call": "no valid call"}, "request")
        yield from _runs(report, "direct questions", measures, "question")
    else:
        yield "That is all that was measured: no model was called, so this is not a success rate."
        yield "For tool calls, and for the rolling summary, give --url and --model."


def _runs(report: Report, title: str, measures: dict[str, str], kind: str | None = None) -> Blocks:
    main, *others = measures
    for model in dict.fromkeys(row["model"] for row in report["results"]):
        results = [row for row in report["results"] if row["model"] == model and kind in (None, *row["kinds"])]
        rows = [["", *measures.values(), "runs", "failed", "tokens in", "out", "seconds", "cost"]]
        for result in results:
            row = result["kinds"][kind] if kind else result
            scores = [_percent(row, main), *(_number(row[measure], 1) for measure in others)]
            counts = [_number(row[key]) for key in ("runs", "failed", "mean_input_tokens", "mean_output_tokens")]
            rows.append([result["method"], *scores, *counts, _number(row["mean_seconds"], 2), _number(row["cost"], 4)])
        if results:
            yield f"{model}, {title}: scores in %, mean tokens and seconds, total cost"
            yield rows
        for result in results:
            if result["upkeep"]["seconds"] and kind in (None, max(result["kinds"])):  # Once, under the first table.
                yield f"Beside that, writing the memory for '{result['method']}' took {_usage(result['upkeep'])}."


def _usage(usage: Report) -> str:
    cost = "" if usage["cost"] is None else f", and cost {usage['cost']:,.4f}"
    tokens = f"{_number(usage['input_tokens'])} tokens in, {_number(usage['output_tokens'])} out"
    return f"{tokens} and {usage['seconds']:,.1f} s of calls{cost}"


def _percent(figures: Report, name: str, sign: str = "") -> str:
    if figures[name] is None:
        return "-"
    low, high = figures[f"{name}_interval"]
    return f"{figures[name]:{sign}.1f} ({low:{sign}.0f} to {high:{sign}.0f})"


def _number(value: float | None, decimals: int = 0) -> str:
    return "-" if value is None else f"{value:,.{decimals}f}"


def _plain(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)


def _table(rows: Rows) -> str:
    """Never cut or wrapped to the terminal's width, so that a figure is always whole."""
    rows = [[_plain(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
