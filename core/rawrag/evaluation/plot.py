"""Draws evidence recall against the budget."""

from pathlib import Path
from typing import Any

from rawrag.errors import InputError, MissingExtraError

try:
    from matplotlib.figure import Figure
except ImportError as error:
    raise MissingExtraError("eval", "--plot") from error

SUFFIXES = (".png", ".svg", ".pdf")


def check_path(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"--plot takes a file whose name ends in one of {', '.join(SUFFIXES)}.")


def draw(report: dict[str, Any], path: Path) -> None:
    budgets = report["budgets"]
    tokens = [budget["max_tokens"] or round(budget["mean_tokens"]) for budget in budgets]
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(tokens, [b["evidence_recall"] for b in budgets], "o-", color="black", label="all, with 95% interval")
    low, high = zip(*(budget["evidence_recall_interval"] for budget in budgets), strict=True)
    axes.fill_between(tokens, low, high, color="black", alpha=0.1, linewidth=0)
    axes.plot(tokens, [b["wrong_query"]["evidence_recall"] for b in budgets], ":", color="grey", label="wrong query")
    for kind in budgets[0]["kinds"] if len(budgets[0]["kinds"]) > 1 else ():
        axes.plot(tokens, [budget["kinds"][kind]["evidence_recall"] for budget in budgets], ".--", label=kind)
    axes.set_xscale("log")
    axes.set_xticks(tokens, [f"{count:,}" for count in tokens])
    axes.minorticks_off()
    axes.set(xlabel="budget (tokens)", ylabel="evidence recall (%)", ylim=(0, 102))
    axes.set_title(f"{report['format']}, {report['preset']} preset, {report['questions']:,} questions")
    axes.grid(alpha=0.3)
    for label in figure.legend(loc="outside right upper").get_texts():
        label.set_parse_math(False)  # Kinds come from the user's file.
    figure.savefig(path)
