"""The passages that one recall chooses from: those of a user, and of any that are shared with them."""

import bisect
import functools
import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rawrag.index import postings
from rawrag.index.postings import Ints
from rawrag.index.user_index import KINDS, Columns, Index, Snapshot
from rawrag.models.vectors import Floats
from rawrag.store.filters import Filters
from rawrag.store.log import StoredMessage

Mask = NDArray[np.bool_]


class Piece(NamedTuple):
    """A stretch of one message."""

    record: StoredMessage
    start: int
    stop: int
    follows: int  # the place of the message before it in its session
    folded: Sequence[StoredMessage]  # the archived messages that it stands for
    standing: bool = False  # whether it is shown as a standing instruction
    label: str = ""  # as it was shown before, if it was

    @property
    def text(self) -> str:
        return self.record.content[self.start : self.stop]

    @classmethod
    def of(cls, index: Index, position: int, start: int = 0, stop: int | None = None) -> "Piece":
        record = index.records[position]
        stop = len(record.content) if stop is None else stop
        return cls(record, start, stop, index.follows[position], index.folded.get(record.place, ()))


class Corpus:
    """Passages are numbered through all the indexes. `wanted` ones pass the filters; `allowed` ones may be returned."""

    def __init__(
        self,
        parts: Sequence[Snapshot],
        filters: Filters,
        exclude: Collection[tuple[str, str]] = (),
        include_archived: bool = False,
    ) -> None:
        """Each part holds at least one passage. `exclude` holds pairs of a user and a message's id."""
        self.parts, self.filters, self.exclude, self.include_archived = parts, filters, exclude, include_archived
        self.firsts = [0, *itertools.accumulate(len(part.vectors) for part in parts)]
        self.size, self.width = self.firsts[-1], max(part.vectors.shape[1] for part in parts)
        self.columns = parts[0].columns if len(parts) == 1 else _joined(parts)
        self.wanted = np.concatenate([self._wanted(part) for part in parts])
        self.allowed = self.wanted if include_archived else self.wanted & (self.columns.archived == 0)

    def said_by(self, kind: str) -> Mask:
        mask: Mask = self.columns.kind == KINDS.index(kind)
        return mask

    @functools.cached_property
    def following(self) -> Ints:
        """The passage after each in its session, or -1."""
        return _following(self.columns)

    @functools.cached_property
    def names(self) -> set[str]:
        return {name for part in self.parts for name in list(part.source.names) if name}

    @functools.cached_property
    def vector_sum(self) -> Floats:
        return sum((part.vector_sum for part in self.parts), np.zeros(self.width, np.float32))

    def cosines(self, vector: Floats) -> Floats:
        """Zero for a passage that has no vector yet."""
        found = np.zeros(self.size, np.float32)
        for part, first in zip(self.parts, self.firsts, strict=False):
            # Row by row, since a matrix product would wake a BLAS thread for each core of the host.
            if part.vectors.size:
                np.vecdot(part.vectors, vector, out=found[first : first + len(part.vectors)])
        return found

    def vector(self, number: int) -> Floats:
        one: Floats = self.parts[0].vectors[number] if len(self.parts) == 1 else self.vectors(np.array([number]))[0]
        return one

    def vectors(self, numbers: Ints) -> Floats:
        if len(self.parts) == 1:
            return self.parts[0].vectors.take(numbers, axis=0)
        found = np.zeros((len(numbers), self.width), np.float32)
        for part, first in zip(self.parts, self.firsts, strict=False):
            if part.vectors.size:
                inside = (numbers >= first) & (numbers < first + len(part.vectors))
                found[inside] = part.vectors[numbers[inside] - first]
        return found

    def occurrences(self, terms: NDArray[np.uint32], wanted: postings.Chooser) -> tuple[Ints, Ints]:
        """As `postings.lookup`, in each index."""
        found = [postings.lookup(part.segments, terms, wanted) for part in self.parts]
        holders = [numbers + first for (_, numbers), first in zip(found, self.firsts, strict=False)]
        return np.concatenate([which for which, _ in found]), np.concatenate(holders)

    def named(self, name: str) -> Mask:
        return np.concatenate([part.columns.name == part.source.names.get(name, -1) for part in self.parts])

    def terms(self, number: int) -> bytes:
        part, at = self._locate(number)
        return part.source.terms[at]

    def pieces(self, number: int) -> list[Piece]:
        """A passage's text. A window leaves out those of its messages that may not be returned."""
        (index, columns, *_), at = self._locate(number)
        if at not in index.windows:
            return [Piece.of(index, columns.message.item(at), columns.start.item(at), columns.stop.item(at))]
        pieces = (Piece.of(index, index.position(place), start, stop) for place, start, stop in index.windows[at])
        return [piece for piece in pieces if self.admits(piece.record)]

    def stretch(self, first: int, last: int) -> list[Piece]:
        """The text from one passage to another that begins in the same message."""
        pieces = self.pieces(last)
        if first < last and pieces and pieces[0].start == self.columns.start[last] > 0:
            pieces[0] = pieces[0]._replace(start=int(self.columns.start[first]))
        return pieces

    def admits(self, record: StoredMessage) -> bool:
        return (
            self.filters.admits(record)
            and not record.abandoned
            and (self.include_archived or record.archived_at is None)
            and (record.user_id, record.id) not in self.exclude
        )

    def _locate(self, number: int) -> tuple[Snapshot, int]:
        which = bisect.bisect_right(self.firsts, number) - 1
        return self.parts[which], number - self.firsts[which]

    def _wanted(self, part: Snapshot) -> Mask:
        index, columns, filters = part.source, part.columns, self.filters
        wanted: Mask = columns.abandoned == 0
        if filters.session_id:
            wanted &= columns.session == index.sessions.get(filters.session_id, -1)
        if filters.agent_id:
            wanted &= columns.agent == index.agents.get(filters.agent_id, -1)
        if filters.after is not None:
            wanted &= columns.time >= filters.after
        if filters.before is not None:
            wanted &= columns.time < filters.before
        if filters.metadata:
            wanted &= np.array([filters.admits_metadata(stored) for stored in list(index.metadata)], bool)[
                columns.metadata
            ]
        if ids := [id for user_id, id in self.exclude if user_id == index.records[0].user_id]:
            wanted &= ~np.isin(columns.message, [index.position_of_id.get(id, -1) for id in ids], kind="table")
        for number, window in list(index.windows.items()):  # a window is wanted if any of its messages is
            if number < len(wanted) and not wanted[number]:
                wanted[number] = any(self.admits(index.records[index.position(span.place)]) for span in window)
        return wanted


def _following(columns: Columns) -> Ints:
    """The index may have grown since the snapshot."""
    return np.where(columns.following < len(columns.following), columns.following, -1)


def _joined(parts: Sequence[Snapshot]) -> Columns:
    """One table, with the columns that number things shifted so that they stay apart."""
    joined = Columns(*map(np.concatenate, zip(*(part.columns for part in parts), strict=True)))
    first = 0
    for part in parts:
        here = slice(first, first + len(part.vectors))
        for column in (joined.message, joined.sitting):
            column[here] += column[:first].max(initial=-1) + 1
        joined.following[here] = _following(part.columns)
        for column in (joined.previous, joined.following):
            column[here] += first * (column[here] >= 0)
        first = here.stop
    return joined
