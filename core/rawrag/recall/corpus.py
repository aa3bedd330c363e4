"""The passages that one recall chooses from: those of a user, and of any that are shared with them."""

import bisect
import functools
import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rawrag.index import postings
from rawrag.index.columns import Columns, Ints, Mask
from rawrag.index.postings import Terms
from rawrag.index.user_index import Index, Snapshot
from rawrag.models.vectors import Floats, Packed, all_dots, dots, quantize
from rawrag.store.filters import Filters
from rawrag.store.log import StoredMessage
from rawrag.write.tagging import STEPS

USUAL_PASSAGES = 200
USUAL_HISTORY, LONG_HISTORY = 250, 4000  # passages of the user's


class Piece(NamedTuple):
    """A stretch of one message."""

    record: StoredMessage
    start: int
    stop: int
    follows: int  # the place of the message before it in its session
    folded: Sequence[StoredMessage]  # the archived messages that it stands for
    standing: bool = False  # whether it is shown as a standing instruction
    label: str = ""  # as it was shown before, if it was
    pasted_at: int | None = None  # where the pasted text begins, if this is a part of one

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
        self.firsts = [0, *itertools.accumulate(len(part.packed) for part in parts)]
        self.size, self.width = self.firsts[-1], max(part.packed.shape[1] for part in parts)
        self.columns = parts[0].columns if len(parts) == 1 else _joined(parts)
        self.wanted = np.concatenate([self._wanted(part) for part in parts])
        self.allowed = self.wanted if include_archived else self.wanted & ~self.columns.archived

    def likelihood(self, tag: str, numbers: Ints) -> Floats:
        """That each of those passages has a sentence with that tag."""
        chances: Floats = 1 / (1 + np.exp(-self.logit(tag, numbers)))
        return chances

    def logit(self, tag: str, numbers: Ints) -> Floats:
        logits: Floats = np.divide(getattr(self.columns, tag)[numbers], STEPS, dtype=np.float32)
        return logits

    @functools.cached_property
    def mean_vector(self) -> Floats:
        """Nearer to zero in a short history, whose mean says little."""
        total = sum((part.vector_sum for part in self.parts), np.zeros(self.width, np.float32))
        mean: Floats = np.divide(total, np.count_nonzero(self.columns.embedded) + USUAL_PASSAGES, dtype=np.float32)
        return mean

    @functools.cached_property
    def doubt(self) -> float:
        """From 1 up. The longer a history, the more of what looks like an instruction or a change is neither."""
        return min(max(int(np.count_nonzero(self.columns.by_user)), USUAL_HISTORY), LONG_HISTORY) / USUAL_HISTORY

    @functools.cached_property
    def names(self) -> set[str]:
        return {name for part in self.parts for name in list(part.source.names) if name}

    def cosines(self, vector: Floats) -> Floats:
        """With that vector, and times its length. Zero for a passage that has no vector yet."""
        packed, [scale] = quantize(vector[None])
        found = [dots(part.packed, packed) if part.packed.size else part.columns.scale.copy() for part in self.parts]
        products = found[0] if len(found) == 1 else np.concatenate(found)
        products *= self.columns.scale
        products *= scale
        return products

    def vectors(self, numbers: Ints) -> Floats:
        found: Floats = self._packed(numbers) * self.columns.scale[numbers, None]
        return found

    def likeness(self, rows: Ints, others: Ints) -> Floats:
        """The cosine of each of the first with each of the others."""
        if not (len(rows) and len(others) and self.width):
            return np.zeros((len(rows), len(others)), np.float32)
        products = all_dots(self._packed(rows), self._packed(others))
        products *= self.columns.scale[rows, None]
        products *= self.columns.scale[others]
        return products

    def products(self, numbers: Ints, vector: Floats) -> Floats:
        """As `cosines`, for those passages."""
        if not (len(numbers) and self.width):
            return np.zeros(len(numbers), np.float32)
        packed, [scale] = quantize(vector[None])
        found: Floats = dots(self._packed(numbers), packed) * self.columns.scale[numbers] * scale
        return found

    def terms(self, numbers: Ints) -> tuple[Ints, Terms]:
        """Each of their terms, with the position in `numbers` of the passage that holds it."""
        if len(self.parts) == 1:
            return self.parts[0].terms_of(numbers)
        found = [(rows, *part.terms_of(own)) for part, rows, own in self._split(numbers)]
        return np.concatenate([rows[which] for rows, which, _ in found]), np.concatenate([each for *_, each in found])

    def _packed(self, numbers: Ints) -> Packed:
        if len(self.parts) == 1:
            return self.parts[0].packed.take(numbers, axis=0)
        found = np.zeros((len(numbers), self.width), np.int8)
        for part, rows, own in self._split(numbers):
            found[rows, : part.packed.shape[1]] = part.packed[own]
        return found

    def _split(self, numbers: Ints) -> Iterator[tuple[Snapshot, Ints, Ints]]:
        """For each part, which of the numbers are in it, and what they are there."""
        for part, (first, end) in zip(self.parts, itertools.pairwise(self.firsts), strict=True):
            rows = np.flatnonzero((numbers >= first) & (numbers < end))
            yield part, rows, numbers[rows] - first

    def occurrences(self, terms: Terms, wanted: postings.Chooser) -> tuple[Ints, Ints]:
        """As `postings.lookup`, in each index."""
        found = [postings.lookup(part.segments, terms, wanted) for part in self.parts]
        if len(found) == 1:
            return found[0]
        holders = [numbers + first for (_, numbers), first in zip(found, self.firsts, strict=False)]
        return np.concatenate([which for which, _ in found]), np.concatenate(holders)

    def frequencies(self, terms: Terms) -> Ints:
        return functools.reduce(np.add, (postings.frequencies(part.segments, terms) for part in self.parts))

    def named(self, name: str) -> Mask:
        return np.concatenate([part.columns.name == part.source.names.get(name, -2) for part in self.parts])

    def record(self, number: int) -> StoredMessage:
        index, columns, at = self._locate(number)
        return index.records[columns.message.item(at)]

    def text(self, number: int) -> str:
        return self.record(number).content[self.columns.start.item(number) : self.columns.stop.item(number)]

    def pieces(self, number: int, last: int | None = None) -> list[Piece]:
        """The text of a passage, or of a run of them in one message, with what was pasted set apart.

        A window leaves out what may not be returned.
        """
        index, columns, at = self._locate(number)
        end = at if last is None else at + last - number
        if index.windows or (end > at and columns.pasted_stop[at : end + 1].any()):
            if end > at:
                return [piece for each in range(number, number + end + 1 - at) for piece in self.pieces(each)]
            if spans := index.windows.get(at):
                pieces = (Piece.of(index, index.position(place), start, stop) for place, start, stop in spans)
                return [piece for piece in pieces if self.admits(piece.record)]
        whole = Piece.of(index, columns.message.item(at), columns.start.item(at), columns.stop.item(end))
        if not (stop := columns.pasted_stop.item(at)):
            return [whole]
        start = columns.pasted_start.item(at)
        pasted = whole._replace(start=max(start, whole.start), stop=min(stop, whole.stop), pasted_at=start)
        parts = whole._replace(stop=pasted.start), pasted, whole._replace(start=pasted.stop)
        return [part for part in parts if part.start < part.stop]

    def admits(self, record: StoredMessage) -> bool:
        return (
            self.filters.admits(record)
            and not record.abandoned
            and (self.include_archived or record.archived_at is None)
            and (record.user_id, record.id) not in self.exclude
        )

    def _locate(self, number: int) -> tuple[Index, Columns, int]:
        part = self.parts[which := bisect.bisect_right(self.firsts, number) - 1]
        return part.source, part.columns, number - self.firsts[which]

    def _wanted(self, part: Snapshot) -> Mask:
        index, columns, filters = part.source, part.columns, self.filters
        wanted: Mask = ~columns.abandoned
        if filters.session_id:
            wanted &= columns.session == index.sessions.get(filters.session_id, -2)
        if filters.agent_id:
            wanted &= columns.agent == index.agents.get(filters.agent_id, -1)
        if filters.after is not None:
            wanted &= columns.time >= filters.after
        if filters.before is not None:
            wanted &= columns.time < filters.before
        if filters.metadata:
            admitted = [code for stored, code in list(index.metadata.items()) if filters.admits_metadata(stored)]
            wanted &= np.isin(columns.metadata, admitted)
        if ids := [id for user_id, id in self.exclude if user_id == index.records[0].user_id]:
            wanted &= ~np.isin(columns.message, [index.position_of_id.get(id, -1) for id in ids], kind="table")
        for number, window in list(index.windows.items()):  # a window is wanted if any of its messages is
            if number < len(wanted) and not wanted[number]:
                wanted[number] = any(self.admits(index.records[index.position(span.place)]) for span in window)
        return wanted


def _joined(parts: Sequence[Snapshot]) -> Columns:
    """One table, with the columns that number things shifted so that they stay apart."""
    joined = Columns(*map(np.concatenate, zip(*(part.columns for part in parts), strict=True)))
    first = 0
    for part in parts:
        here = slice(first, first + len(part.packed))
        for column in (joined.message, joined.sitting, joined.pattern):
            column[here] += column[:first].max(initial=-1) + 1
        joined.following[here] = part.columns.next
        for column in (joined.previous, joined.following, joined.first):
            column[here] += first * (column[here] >= 0)
        first = here.stop
    return joined
