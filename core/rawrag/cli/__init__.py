"""The `rawrag` command. Verbs import what they need when they run, so that `--help` is quick."""

import sys
import warnings
from collections.abc import Callable
from typing import Annotated

import typer

from rawrag.cli import (
    consolidate,
    correct,
    demo,
    evaluate,
    forget,
    mcp,
    models,
    search,
    serve,
    show,
    stats,
    terminal,
    transfer,
)
from rawrag.errors import InputError, RawRAGError

app = typer.Typer(
    help="Long-term memory for agents: what was said, word for word, and the excerpts that matter.",
    epilog=terminal.example("demo"),
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)

_VERBS: list[tuple[str, Callable[..., None], str]] = [
    ("demo", demo.demo, "demo"),
    ("import", transfer.import_, "import chatgpt.zip --store memory.db --user ada"),
    ("export", transfer.export, "export --store memory.db > backup.jsonl"),
    ("search", search.search, 'search "my usual coffee" --store memory.db --user ada --explain'),
    ("show", show.show, "show --store memory.db --user ada --session monday"),
    ("profile", show.profile, "profile --store memory.db --user ada"),
    ("edit", correct.edit, 'edit "I take my coffee black." --store memory.db --user ada --message m1'),
    ("pin", correct.pin, "pin --store memory.db --user ada --message m1 --always"),
    ("forget", forget.forget, "forget --store memory.db --user ada --before 2025-01-01"),
    ("consolidate", consolidate.consolidate, "consolidate --store memory.db --policy tickets --dry-run"),
    ("stats", stats.stats, "stats --store memory.db"),
    ("reindex", models.reindex, "reindex --store memory.db --embedder multilingual"),
    ("download", models.download, "download --reranker default"),
    ("serve", serve.serve, "serve --store memory.db"),
    ("mcp", mcp.mcp, "mcp --store memory.db --user ada"),
]
for _verb, _command, _example in _VERBS:
    app.command(_verb, epilog=terminal.example(_example))(_command)
app.add_typer(
    evaluate.app,
    name="eval",
    short_help="Measure recall, answers and actions.",
    epilog=terminal.example("eval locomo locomo10.json --max-tokens 1024"),
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"rawrag {version('rawrag')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0, with 2 for bad input, and with 1 for any other failure."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: terminal.note(f"Warning: {message}")
            app(arguments, prog_name="rawrag")
    except RawRAGError as error:
        terminal.note(f"Error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:  # such as a full disk under the standard output
        terminal.note(f"Error: {error}")
        sys.exit(1)
