"""What is asked."""

from dataclasses import dataclass, field
from datetime import datetime

from rawrag.pool import Floats

MOST_CHARACTERS = 800


@dataclass(frozen=True)
class Query:
    text: str = field(repr=False)
    vector: Floats | None = field(repr=False)
    now: datetime


def gist(text: str) -> str:
    """What a model reads of a long query: both ends, since a request comes before or after what is pasted."""
    return text if len(text) <= MOST_CHARACTERS else f"{text[: MOST_CHARACTERS // 2]} {text[-MOST_CHARACTERS // 2 :]}"
