"""Says of a user's passages what sort of sentences they hold, and which of their words were pasted."""

import bisect
import functools
import struct
from collections.abc import Mapping, Sequence

import numpy as np

from rawrag.models.adapters import Adapter
from rawrag.models.cores import side_by_side
from rawrag.models.tagger import TAGS, Reading, Tagger
from rawrag.models.vectors import Floats
from rawrag.text.chunker import ChunkInput, Passage
from rawrag.text.roles import is_personal
from rawrag.text.sentences import sentences
from rawrag.write.indexer import Indexer

STEPS = 8  # to a logit, as it is stored
PACKED = np.dtype([(name, "<i1") for name in TAGS] + [(f"span{number}", "<i4") for number in range(4)])
"""Each tag's logit in its likeliest sentence, and where in the message the instruction and the pasted text lie."""
_PACK = struct.Struct(f"<{len(TAGS)}b4i").pack
_LOWEST = -127
UNTAGGED = _PACK(*[_LOWEST] * len(TAGS), 0, 0, 0, 0)

SPAN = 12  # tokens: a long sentence has the tags of its most telling stretch
BLOCK, LEAD = 16_000, 1000  # characters that are read at once, and those before them that are read for context
LEAST_PASTED, SURELY_PASTED = 5, 1.0  # tokens in a row, and their mean logit


def tags(
    indexer: Indexer, passages: Sequence[Passage], vectors: Floats | None, said: Mapping[int, ChunkInput]
) -> list[bytes]:
    """Empty for what isn't one person's own message. A passage that isn't embedded has a vector of zeros."""
    found = [b""] * len(passages)
    blocks: dict[tuple[int, int], list[int]] = {}  # by place and number, the passages that begin there
    for at, ((place, start, _), *more) in enumerate(passages):
        if not more and is_personal(said[place].role):
            blocks.setdefault((place, start // BLOCK), []).append(at)
    if not blocks:
        return found
    tagger, adapter = indexer.tagger, indexer.adapter

    def tag(which: tuple[int, int]) -> None:
        place, number = which
        block = _Block(tagger, adapter, said[place].text, max(number * BLOCK - LEAD, 0), (number + 1) * BLOCK + LEAD)
        for at in blocks[which]:
            [(_, start, stop)] = passages[at]
            found[at] = block.tags(start, stop, vectors[at] if vectors is not None and vectors[at].any() else None)

    side_by_side(tag, list(blocks))
    return found


class _Block:
    def __init__(self, tagger: Tagger, adapter: Adapter | None, text: str, start: int, stop: int) -> None:
        self.text, self.adapter = text, adapter
        self.reading = tagger.read(text[start:stop])
        self.starts: list[int] = [*(self.reading.starts + start).tolist(), min(stop, len(text))]
        self.pasted = [(self.starts[first], self.starts[end]) for first, end in _pasted(self.reading)]
        self.sums = np.concatenate([np.zeros((1, len(TAGS)), np.float32), self.reading.tags.cumsum(axis=0)])

    def tags(self, start: int, stop: int, vector: Floats | None) -> bytes:
        runs = [run for run in self.pasted if run[0] < stop and run[1] > start]
        pasted = (runs[0][0], runs[-1][1]) if runs else (0, 0)
        own = [(start, min(stop, pasted[0])), (max(start, pasted[1]), stop)]
        spans = [each for stretch in own if stretch[0] < stretch[1] for each in sentences(self.text, *stretch)]
        words = {
            span: [bisect.bisect_left(self.starts, edge, hi=len(self.starts) - 1) for edge in span] for span in spans
        }
        means = {span: self._strongest(first, end) for span, (first, end) in words.items() if first < end}
        if not means:
            return _PACK(*[_LOWEST] * len(TAGS), 0, 0, *pasted)
        logits = functools.reduce(np.maximum, means.values())
        instruction = [span for span, mean in means.items() if mean[0] >= min(logits[0] - 1.5, 2.5)]
        if self.adapter and vector is not None:
            logits = self.adapter.tags_with(logits, vector, self.reading.english)
        steps = (min(max(round(STEPS * logit), _LOWEST), -_LOWEST) for logit in logits.tolist())
        return _PACK(*steps, instruction[0][0], instruction[-1][1], *pasted)

    def _strongest(self, first: int, end: int) -> Floats:
        length = min(end - first, SPAN)
        sums: Floats = self.sums[first + length : end + 1] - self.sums[first : end + 1 - length]
        means: Floats = sums.max(axis=0) / length
        return means


def _pasted(reading: Reading) -> list[tuple[int, int]]:
    """The first token of each run of pasted ones, and the token after it."""
    if reading.pasted.max(initial=0) < SURELY_PASTED:
        return []
    edges = np.flatnonzero(np.diff(reading.pasted > 0, prepend=False, append=False)).tolist()
    runs: list[tuple[int, int]] = []
    for first, end in zip(edges[::2], edges[1::2], strict=True):
        runs.append((runs.pop()[0] if runs and first - runs[-1][1] < LEAST_PASTED else first, end))
    return [(a, b) for a, b in runs if b - a >= LEAST_PASTED and reading.pasted[a:b].mean() >= SURELY_PASTED]
