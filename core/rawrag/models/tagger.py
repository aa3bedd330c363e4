"""A small network that says what sort of thing each word is a part of, and what kind of turn a text is.

It brings its own weights, so it serves every embedder. `python -m training` makes them.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from rawrag.models.runtime import open_session
from rawrag.models.spare_cores import Expected
from rawrag.models.vectors import Floats

WEIGHTS = Path(__file__).with_name("weights")

TAGS = ("instruction", "fact", "change", "event")
"""A standing instruction, a lasting fact, a change to either, and something done or planned on one occasion."""
KINDS = ("none", "task", "recollection", "answer", "profile", "recap")
"""What a turn needs: nothing; facts that it doesn't name; what was said, by the user or to them; all; a period."""

WINDOW, OPENING = 192, 32  # tokens that are read at once, and the text's first, which say whose words the rest are
UNREAD = -5.0
RECENT = 64  # readings: a turn is read as a query, and again as a message


class Reading(NamedTuple):
    """Logits, for each token and for the text as a turn."""

    starts: NDArray[np.int64]  # of each token
    tags: Floats  # a column for each of TAGS
    pasted: Floats
    turn: Floats  # one for each of KINDS, and last that it leans on the turns before it
    english: float  # the share of its tokens that are whole words of the vocabulary


def encode(text: str, tokenizer: Tokenizer) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each token's start and number, with the special tokens at both ends."""
    encoding = tokenizer.encode(text.replace("\n", "¶"))
    return np.array([start for start, _ in encoding.offsets]), np.array(encoding.ids)


def windows(count: int) -> list[NDArray[np.int64]]:
    """The positions that are read together. Each window after the first repeats the opening, and all have the end."""
    later = (np.arange(first, min(first + WINDOW, count - 1)) for first in range(OPENING, count - 1, WINDOW))
    return [np.r_[:OPENING, each, count - 1] for each in later] or [np.arange(count)]


class Tagger:
    def __init__(self, folder: Path) -> None:
        self._session = open_session(folder / "tagger.onnx")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._first_foreign = self._tokenizer.token_to_id("[UNK]") or 0  # it and the pieces of words come last
        self._recent: dict[int, Reading] = {}  # by hash, to hold no text
        self._expected: Expected[Reading] = Expected()

    def knows(self, word: str) -> bool:
        return any(self._tokenizer.token_to_id(each) for each in (word, word[:-1]))

    def expect(self, text: str) -> None:
        """Starts on a text that is about to be read."""
        self._expected.start(self._read, text)

    def read(self, text: str) -> Reading:
        return self._expected.take(text) or self._read(text)

    def _read(self, text: str) -> Reading:
        if reading := self._recent.get(hash(text)):
            return reading
        starts, ids = encode(text, self._tokenizer)
        logits, turns = np.empty((len(ids), len(TAGS) + 1), np.float32), []
        for positions in reversed(windows(len(ids))):
            inputs = {"ids": ids[None, positions], "types": np.zeros((1, len(positions)), np.int64)}
            [logits[positions]], [turn] = self._session.run(None, inputs)
            turns.append(turn)
        if np.count_nonzero(ids == self._first_foreign) > (len(ids) - 2) / 3:  # a script that it can't read
            logits[:] = UNREAD
            turns = turns if len(text) <= 2 else [np.zeros_like(turn)]
        foreign = np.count_nonzero(ids >= self._first_foreign) / max(len(ids) - 2, 1)
        reading = Reading(starts[1:-1], logits[1:-1, :-1], logits[1:-1, -1], np.mean(turns, axis=0), 1 - foreign)
        if len(self._recent) >= RECENT:
            self._recent.clear()
        if len(ids) <= WINDOW:
            self._recent[hash(text)] = reading
        return reading


@functools.cache
def tagger(folder: Path = WEIGHTS) -> Tagger:
    return Tagger(folder)
