"""One reader for each benchmark, in its authors' format, plain or gzipped."""

from collections.abc import Callable, Iterable
from pathlib import Path

from rawrag.errors import InputError
from rawrag.evaluation.cases import Case
from rawrag.evaluation.readers import (
    beam,
    custom,
    ikat,
    locomo,
    longmemeval,
    meme,
    memora,
    memoryagentbench,
    memorycode,
    rhelm,
    squad,
)

READERS: dict[str, Callable[[Path], Iterable[Case]]] = {
    "locomo": locomo.read,
    "beam": beam.read,
    "longmemeval": longmemeval.read,
    "squad": squad.read,
    "memora": memora.read,
    "rhelm": rhelm.read,
    "ikat": ikat.read,
    "memorycode": memorycode.read,
    "meme": meme.read,
    "memoryagentbench": memoryagentbench.read,
    "custom": custom.read,
}


def read_cases(format: str, path: str | Path) -> list[Case]:
    """The histories in a file that have at least one question to score."""
    if format not in READERS:
        raise InputError(f"There is no reader for {format!r}. Choose one of: {', '.join(READERS)}.")
    cases = [case for case in READERS[format](Path(path)) if case.questions]
    if not cases:
        raise InputError(f"{path} holds no question that can be scored. Check that it is a whole {format} file.")
    return cases
