"""The `rawrag` command. Verbs import what they need when they run, so that `--help` is quick."""

import sys

import typer

from rawrag.cli import evaluate
from rawrag.errors import InputError, RawRAGError

app = typer.Typer(help="Long-term memory for agents.", no_args_is_help=True, pretty_exceptions_enable=False)
app.add_typer(evaluate.app, name="eval")


def main() -> None:
    try:
        app(prog_name="rawrag")
    except RawRAGError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
