"""Cuts text into sentences and clauses."""

import itertools
import re

_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:St|Mr|Ms|Dr))(?<!\bMrs)[.!?…؟।][\"'”’)*]*\s+|[。！？]+[」』”）]*\s*|\n\s*"
)
_CLAUSE_END = re.compile(
    r"[,;:]\s+|\s+[-–—]\s+|[，；—]\s*|\s+(?=(?:and|but|because|as|since)\s+(?:I|we|my|our)\b)", re.IGNORECASE
)


def sentences(text: str) -> list[tuple[int, int]]:
    """Where each starts and stops. Together they cover the text, but for what is blank."""
    return _between(text, _SENTENCE_END)


def clauses(text: str) -> list[tuple[int, int]]:
    return _between(text, _CLAUSE_END)


def _between(text: str, ends: re.Pattern[str]) -> list[tuple[int, int]]:
    stops = [0, *(match.end() for match in ends.finditer(text)), len(text)]
    return [(start, stop) for start, stop in itertools.pairwise(stops) if text[start:stop].strip()]
