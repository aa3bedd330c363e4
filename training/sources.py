"""The data that may be fitted on, and which of it is kept out of the fit to report on."""

import functools
import zlib
from pathlib import Path

from benchmarks import histories

DATA = Path(__file__).with_name("data")
FOLDS = 2


def fold_of(name: str) -> int:
    """The ranking is fitted on what the tagger says of texts that it hasn't seen: those of the fold left out."""
    history = name.partition("/")[0]  # a variant of one is named "history/variant"
    return int(zlib.crc32(history.encode()) % 3 > 0)  # which halves the lives


def lines(name: str) -> list[str]:
    return [line for line in (DATA / f"{name}.txt").read_text("utf-8").splitlines() if line.strip()]


@functools.cache
def facts() -> list[list[str]]:
    """A fact, a plain and a hidden task that need it, a change to it, and a remark."""
    return [line.split(" | ") for file in sorted(DATA.glob("facts/*.txt")) for line in lines(f"facts/{file.stem}")]


@functools.cache
def open_set(data: Path, name: str):
    return histories.half(histories.read(data, name), name, "fit")
