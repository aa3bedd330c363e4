"""The options that the `rawrag eval` commands share, and what each turns into."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

from rawrag.errors import InputError

if TYPE_CHECKING:
    from rawrag import Preset
    from rawrag.evaluation.cases import Case
    from rawrag.evaluation.methods import Method, Retrieval

T = TypeVar("T")

Format = Annotated[str, typer.Argument(help="One that has a command of its own here, or meme or memoryagentbench.")]
File = Annotated[Path, typer.Argument(help="In its authors' format, plain or gzipped.")]
Budgets = Annotated[list[int] | None, typer.Option(min=1, help="The budget, in o200k_base tokens. Repeat for several.")]
PresetName = Annotated[str, typer.Option(help="default or paper.")]
Embedder = Annotated[str | None, typer.Option(help="An embedding model's name or folder.")]
Reranker = Annotated[str | None, typer.Option(help="A cross-encoder's name or folder.")]
Limit = Annotated[int | None, typer.Option(min=1, help="Ask only a random sample of this many questions.")]
Seed = Annotated[int, typer.Option(help="Chooses the sample.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")]


def choose_preset(name: str, reranker: str | None) -> "Preset":
    from rawrag import Preset

    preset = Preset.named(name)
    return replace(preset, reranker=reranker) if reranker else preset


def budget_methods(preset: "Preset", budgets: Sequence[int] | None) -> list["Method"]:
    from rawrag.evaluation.methods import Method

    methods = [Method(f"rawrag, {budget:,} tokens", preset, budget) for budget in sorted(set(budgets or ()))]
    return methods or [Method("rawrag", preset)]


def load_cases(
    format: str, file: Path, limit: int | None, seed: int, need: Literal["evidence", "answer"]
) -> list["Case"]:
    from rawrag.evaluation.cases import only, sample
    from rawrag.evaluation.readers import read_cases

    everything = read_cases(format, file)
    cases = only(everything, attrgetter(need))
    if not cases:
        remedy = "Score answers instead, with `rawrag eval answers`." if need == "evidence" else "Give each one."
        raise InputError(f"No question in {file} has its {need}. {remedy}")
    if left_out := sum(len(case.questions) for case in everything) - sum(len(case.questions) for case in cases):
        typer.echo(f"Questions left out for having no {need}: {left_out:,}.", err=True)
    return sample(cases, limit, seed)


def with_progress(items: Iterable[T], total: int, description: str) -> Iterable[T]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(items, description, total, console=console, transient=True) if console.is_terminal else items


def recall_with_progress(
    cases: Sequence["Case"], methods: Sequence["Method"], embedder: str | None
) -> Iterable["Retrieval"]:
    from rawrag.evaluation.methods import recall_all

    total = len(methods) * sum(len(case.questions) for case in cases)
    return with_progress(recall_all(cases, methods, embedder), total, "Recalling")


def check_output(path: Path | None, source: Path | None = None) -> None:
    """Refuses now what would otherwise fail after a long run."""
    if path is None:
        return
    if source and path.exists() and source.exists() and path.samefile(source):
        raise InputError(f"{path} is the file being read. Write to another.")
    if path.is_dir() or not path.parent.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}. Name a file in a folder that exists, and that you may write to.")


@contextmanager
def json_lines(path: Path | None) -> Iterator[Callable[[object], None]]:
    """Each record is on disk as soon as it is written. Without a path, records go nowhere."""
    with open(path or os.devnull, "w", encoding="utf-8", errors="backslashreplace", buffering=1) as file:
        yield lambda record: print(json.dumps(record, ensure_ascii=False), file=file)
