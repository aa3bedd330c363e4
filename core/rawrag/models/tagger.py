"""A small network that says what sort of thing each word is a part of, and what kind of turn a text is.

It reads words alone, so it serves every embedder. `python -m training` makes its weights.
"""

import functools
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rawrag.models.runtime import open_session
from rawrag.models.vectors import Floats

WEIGHTS = Path(__file__).with_name("weights")

TAGS = ("instruction", "fact", "change", "event")
"""A standing instruction, a lasting fact, a change to either, and something done or planned on one occasion."""
KINDS = ("none", "task", "recollection", "answer", "profile", "recap")
"""What a turn needs: nothing; facts that it doesn't name; what was said, by the user or to them; all; a period."""

BUCKETS = 4096  # rows that are shared by the words outside the vocabulary
SHAPES = 4
_WORD = re.compile(r"[^\W\u2e80-\ud7ff_]{1,24}|\S|\n")


class Reading(NamedTuple):
    """Logits, for each word and for the text as a turn."""

    starts: NDArray[np.int64]  # of each word
    tags: Floats  # a column for each of TAGS
    pasted: Floats
    turn: Floats  # one for each of KINDS, and last that it leans on the turns before it
    english: float  # the share of its words that are in the vocabulary


def encode(text: str, vocabulary: Mapping[str, int]) -> NDArray[np.int64]:
    """Three rows: each word's start, its number and its shape."""
    found = []
    for match in _WORD.finditer(text):
        word = match[0]
        lower = "'" if word == "’" else word.lower()
        number = vocabulary.get(lower) or zlib.crc32(lower.encode("utf-8", "replace")) % BUCKETS
        found += [match.start(), number, 3 if word[0].isdigit() else word[0].isupper() + word[1:].isupper()]
    return np.array(found or [0, 0, 0], np.int64).reshape(-1, 3).T


def numbered(words: list[str]) -> dict[str, int]:
    return {word: number for number, word in enumerate(words, BUCKETS)}


class Tagger:
    def __init__(self, folder: Path) -> None:
        self._session = open_session(folder / "tagger.onnx")
        self._vocabulary = numbered(self._session.get_modelmeta().custom_metadata_map["vocabulary"].split(" "))

    def read(self, text: str) -> Reading:
        starts, words, shapes = encode(text, self._vocabulary)
        each, turn = self._session.run(None, {"words": words, "shapes": shapes})
        english = np.count_nonzero((words >= BUCKETS) | (shapes > 0)) / len(words)
        return Reading(starts, each[:, :-1], each[:, -1], turn, english)


@functools.cache
def tagger(folder: Path = WEIGHTS) -> Tagger:
    return Tagger(folder)
