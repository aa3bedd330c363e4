"""Keeps the help in docs/command.md true. To write it again: python -m tests.cli.test_manual"""

import shlex
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from rawrag.cli import app

MANUAL = Path(__file__).parents[2] / "docs" / "command.md"
HEADING = "## Every verb's help\n"
VERBS = typer.main.get_command(app).commands


def generated():
    def block(*verb):
        output = CliRunner().invoke(app, [*verb, "--help"], prog_name="rawrag", terminal_width=100).stdout
        return f"\n### {' '.join(['rawrag', *verb])}\n\n```text\n{output}```\n"

    return block() + "".join(map(block, VERBS))


def test_the_manual_has_todays_help():
    assert MANUAL.read_text("utf-8").partition(HEADING)[2] == generated(), __doc__


@pytest.mark.parametrize("verb", [verb for verb in VERBS if verb != "eval"])
def test_each_example_parses(verb):
    example = VERBS[verb].epilog.splitlines()[-1].partition(">")[0]
    program, named, *arguments = shlex.split(example)
    assert (program, named) == ("rawrag", verb)
    assert VERBS[verb].make_context(verb, arguments).args == []


if __name__ == "__main__":
    MANUAL.write_text(MANUAL.read_text("utf-8").partition(HEADING)[0] + HEADING + generated(), "utf-8")
