"""Cuts text into sentences and clauses."""

import itertools
import re

_SHORT_FOR = r"(?<!\b[A-Z])(?<!\b(?:St|Mt|Dr|Mr|Ms|Sr|Jr|vs))(?<!\b(?:Mrs|Sra|Dra|Rev|e\.g|i\.e))(?<!\bProf)"
_SENTENCE_END = re.compile(rf"(?:(?=\.){_SHORT_FOR}\.|[!?…؟।])[\"'”’)*]*\s+|[。！？]+[」』”）]*\s*|\n\s*")
_CLAUSE_END = re.compile(
    r"[,;:]\s+|\s+[-–—]\s+|[，；—]\s*|\s+(?=(?:and|but|because|as|since)\s+(?:I|we|my|our)\b)", re.IGNORECASE
)


def sentences(text: str, start: int = 0, stop: int | None = None) -> list[tuple[int, int]]:
    """Where each starts and stops. Together they cover that stretch of the text, but for what is blank."""
    return _between(text, _SENTENCE_END, start, len(text) if stop is None else stop)


def clauses(text: str) -> list[tuple[int, int]]:
    return _between(text, _CLAUSE_END, 0, len(text))


def _between(text: str, ends: re.Pattern[str], first: int, last: int) -> list[tuple[int, int]]:
    stops = [first, *(match.end() for match in ends.finditer(text, first, last)), last]
    return [(start, stop) for start, stop in itertools.pairwise(stops) if text[start:stop].strip()]
