"""What an index knows of each passage, as a table."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rawrag.models.vectors import Floats

Ints = NDArray[np.int64]  # or narrower, in a column
Mask = NDArray[np.bool_]

KINDS = USER, ASSISTANT, TOOL, SUMMARY = ("user", "assistant", "tool", "summary")
MANY_COPIES = 10
NOT_FOLDED = np.iinfo(np.int64).min


class _Fields(NamedTuple):
    message: Ints  # its position among the records
    previous: Ints  # the passage before it in its session, or -1
    following: Ints  # the one after it, or -1
    first: Ints  # the first passage of its message
    start: Ints
    stop: Ints
    terms_at: Ints  # where its terms begin among all of the index's
    terms: Ints  # how many
    rare_terms: Ints
    marks: Ints  # the bits of rawrag.text.keywords
    wording: Ints  # the same for passages with the same terms
    pattern: Ints  # numbers the wordings that differ in more than their digits
    embedded: Mask
    scale: Floats  # brings its int8 vector to length 1
    likeness: Floats  # its cosine with the previous passage, once both are embedded
    # These are its message's.
    sitting: Ints  # numbers each day of each session
    time: Ints
    kind: Ints
    session: Ints
    agent: Ints
    name: Ints
    metadata: Ints
    archived: Mask
    folded_into: Ints
    abandoned: Mask  # or erased, or replaced by a later passage
    imported: Mask  # whether it is in the user's custom instructions
    extracted: Mask  # whether it is a fact that another memory extracted
    # These are the tagger's, as rawrag.write.tagging packs them.
    tagged: Mask
    instruction: Ints
    fact: Ints
    change: Ints
    event: Ints
    instruction_start: Ints
    instruction_stop: Ints
    pasted_start: Ints
    pasted_stop: Ints


OF_MESSAGE = slice(_Fields._fields.index("sitting"), _Fields._fields.index("tagged"))
OF_TAGGER = slice(_Fields._fields.index("instruction"), None)
_TYPES: dict[str, type] = {  # int32 for the rest
    name: kind
    for kind, names in {
        np.int64: "previous following first terms_at wording time folded_into",
        np.int8: "marks kind instruction fact change event",
        np.bool_: "embedded archived abandoned imported extracted tagged",
        np.float32: "scale likeness",
    }.items()
    for name in names.split()
}
ROW_BYTES = sum(np.dtype(_TYPES.get(name, np.int32)).itemsize for name in _Fields._fields)


class Columns(_Fields):
    """An entry for each passage. What is worked out from them is kept, until the index changes."""

    @classmethod
    def zeros(cls, size: int) -> Self:
        return cls(*[np.zeros(size, _TYPES.get(name, np.int32)) for name in cls._fields])

    @property
    def each(self) -> tuple[NDArray[Any], ...]:
        return self

    def rows(self, start: int, stop: int) -> Self:
        return type(self)(*[column[start:stop] for column in self.each])

    @cached_property
    def by_user(self) -> Mask:
        mask: Mask = self.kind == KINDS.index(USER)
        return mask

    @cached_property
    def next(self) -> Ints:
        """As `following`, which may point past the end by now, since the index may have grown."""
        return np.where(self.following < len(self.following), self.following, -1)

    @cached_property
    def message_starts(self) -> Ints:
        return np.flatnonzero(self.first == np.arange(len(self.first)))

    @cached_property
    def message_ends(self) -> Ints:
        return np.append(self.message_starts[1:], len(self.first))

    @cached_property
    def routine(self) -> Floats:
        """Above zero for what has been said many times in the same words, digits aside, as a scheduled prompt is."""
        logs: Floats = np.log(np.bincount(self.pattern).clip(MANY_COPIES) / MANY_COPIES, dtype=np.float32)
        return logs.take(self.pattern)

    @cached_property
    def usual_terms(self) -> float:
        return max(float(self.terms.mean()), 1)
