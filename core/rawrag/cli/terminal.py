"""What the verbs print. Results go to the standard output, and all else to the standard error."""

import contextlib
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from rawrag import Context

# Control characters but for tab and newline, the marks that reorder text, and half surrogate pairs.
_OBEYED = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Spells out whatever a terminal would obey."""
    return _OBEYED.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str = "") -> None:
    encoding = sys.stdout.encoding or "utf-8"
    typer.echo(plain(text).encode(encoding, "backslashreplace").decode(encoding))


def note(text: str) -> None:
    typer.echo(plain(text), err=True)


def say_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2, default=datetime.isoformat))


def say_context(context: "Context") -> None:
    say_json({"text": context.text, "tokens": context.tokens, "hits": list(map(vars, context.hits))})


def table(heading: Sequence[str], rows: Iterable[Sequence[str]], *, stderr: bool = False) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    grid = Table(*(Column(name, overflow="fold") for name in heading), box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text(plain(cell)) for cell in row))  # a Text is never read as markup
    Console(stderr=stderr).print(grid)


def one_line(text: str, most: int = 100) -> str:
    line = " ".join(text[: most * 10].split())
    return line if len(line) <= most else f"{line[: most - 3]}..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def example(arguments: str) -> str:
    return f"\b\nExample:\n  rawrag {arguments}"  # \b keeps the lines from being wrapped


@contextlib.contextmanager
def progress() -> Iterator[Callable[[str, int, int | None], object]]:
    """A bar for each step, if someone is watching."""
    if not sys.stderr.isatty():
        yield lambda step, done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:

        def advance(step: str, done: int, total: int | None) -> None:
            if not bars.tasks or bars.tasks[0].description != step:
                for task in bars.task_ids:
                    bars.remove_task(task)
                bars.add_task(step, total=total)
            bars.update(bars.task_ids[0], completed=done, total=total)

        yield advance
