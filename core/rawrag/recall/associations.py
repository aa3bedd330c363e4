"""What an embedder doesn't know: that "Pick out some earrings" needs "Nickel makes my skin blister".

A linear map turns a task's vector towards the facts that such tasks rest on. It is fitted for one embedder's space.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rawrag import models
from rawrag.models.vectors import Floats


class Associations(NamedTuple):
    matrix: Floats
    offset: Floats  # towards facts that last, whatever the task

    def needed_by(self, task: Floats) -> Floats:
        needed: Floats = np.vecdot(task[..., None, :], self.matrix) + self.offset
        return needed


def file_of(embedder_name: str) -> Path | None:
    """Only the two embedders that go by a short name have a map."""
    short = {name: alias for alias, name in models.ALIASES.items()}.get(embedder_name)
    return Path(__file__).with_name(f"associations-{short}.npz") if short else None


@functools.cache
def associations(embedder_name: str) -> Associations | None:
    if not (file := file_of(embedder_name)):
        return None
    with np.load(file) as arrays:
        return Associations(*(arrays[name].astype(np.float32) for name in Associations._fields))
