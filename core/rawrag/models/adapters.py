"""What has been learned in one embedder's space: linear maps from its vectors, to go with the tagger's words."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rawrag import models
from rawrag.models.vectors import Floats

SAY_IN_TAGS, SAY_IN_TURNS = 0.28, 0.5  # the vector's, beside the tagger, on English text


class Linear(NamedTuple):
    matrix: Floats
    offset: Floats

    def __call__(self, vectors: Floats) -> Floats:
        mapped: Floats = np.vecdot(vectors[..., None, :], self.matrix) + self.offset  # a product would start threads
        return mapped


class Adapter(NamedTuple):
    needs: Linear
    """Turns "Pick out some earrings" towards "Nickel makes my skin blister", which an embedder doesn't connect."""
    tags: Linear
    turn: Linear
    """These two give the same logits as the tagger."""
    multilingual: bool

    def tags_with(self, of_words: Floats, vector: Floats, english: float) -> Floats:
        return self._blend(of_words, self.tags(vector), SAY_IN_TAGS, english)

    def turn_with(self, of_words: Floats, vector: Floats, english: float) -> Floats:
        return self._blend(of_words, self.turn(vector), SAY_IN_TURNS, english)

    def _blend(self, of_words: Floats, of_vector: Floats, say: float, english: float) -> Floats:
        """The tagger knows little but English, so elsewhere a multilingual embedder has the say."""
        trust = (1 - say) * (min(english**2 / 0.8, 1) if self.multilingual else 1)
        return trust * of_words + (1 - trust) * of_vector


@functools.cache
def adapter(embedder_name: str, folder: Path) -> Adapter | None:
    """Only the embedders that go by a short name have one."""
    if not (alias := {name: alias for alias, name in models.ALIASES.items()}.get(embedder_name)):
        return None
    with np.load(folder / f"{alias}.npz") as arrays:
        tables = [arrays[name].astype(np.float32) for name in ("needs", "tags", "turn")]
    needs, tags, turn = (Linear(table[:, :-1].copy(), table[:, -1]) for table in tables)
    return Adapter(needs, tags, turn, multilingual=alias == "multilingual")
