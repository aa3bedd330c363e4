"""One user's messages, vectors and terms, in memory. It only grows; any other change makes a new one."""

import bisect
from collections.abc import Hashable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from rawrag.index import postings
from rawrag.index.postings import Ints
from rawrag.messages import kind_of
from rawrag.models.vectors import unpack
from rawrag.policy import DAY
from rawrag.store import passages
from rawrag.store.log import PINNED_ALWAYS, StoredMessage
from rawrag.text import keywords
from rawrag.text.chunker import Passage

T = TypeVar("T", bound=Hashable)

KINDS = ("user", "assistant", "tool", "summary")
_RECORD_BYTES, _BYTES_OBJECT = 500, 48  # what Python spends beside a record's text, and a passage's terms


class Columns(NamedTuple):
    """An entry for each passage, in order of arrival."""

    message: Ints  # its position among the records
    sitting: Ints  # numbers each day of each session
    previous: Ints  # the passage before it in its session, or -1
    following: Ints  # the one after it, or -1
    start: Ints
    stop: Ints
    terms: Ints  # how many
    rare_terms: Ints
    marks: Ints  # the bits of rawrag.keywords
    wording: Ints  # the same for passages with the same terms
    embedded: Ints
    likeness: Ints  # its cosine with the previous passage, in thousandths, once both are embedded
    time: Ints
    kind: Ints
    session: Ints
    agent: Ints
    name: Ints
    metadata: Ints
    archived: Ints
    abandoned: Ints


class Codes(dict[T, int], Generic[T]):
    """Numbers values as they come."""

    def __missing__(self, value: T) -> int:
        self[value] = len(self)
        return len(self) - 1


class Snapshot(NamedTuple):
    """The index as it stood. Later additions don't disturb it."""

    source: "Index"
    columns: Columns
    vectors: NDArray[np.float32]
    segments: postings.Segments
    vector_sum: NDArray[np.float32]


class Index:
    def __init__(self, epoch: int) -> None:
        self.epoch, self.sequence = epoch, 0
        self.records: list[StoredMessage] = []
        self.places: list[int] = []
        self.position_of_id: dict[str, int] = {}
        self.follows: list[int] = []  # for each record, the place of the one before it in its session
        self.always: list[int] = []  # the records that go into every context
        self.folded: dict[int, list[StoredMessage]] = {}  # by the place of the message that stands for them
        self.terms: list[bytes] = []  # for each passage, as the store keeps them
        self.windows: dict[int, Passage] = {}  # the passages of more than one span
        self.sessions: Codes[str] = Codes()
        self.agents: Codes[str] = Codes()
        self.names: Codes[str | None] = Codes({None: 0})
        self.people: set[str] = set()  # the names under which users have spoken
        self.metadata: Codes[str | None] = Codes()
        self.derived: dict[str, Any] = {}  # others' caches of this text, which must go when any of it changes
        self._sittings: Codes[tuple[str, int]] = Codes()
        self._last_place: dict[str, int] = {}
        self._last_passage: dict[int, int] = {}
        self._unembedded: dict[tuple[int, int], int] = {}
        self._size = self._text_bytes = 0
        self._table: Ints = np.zeros((len(Columns._fields), 0), np.int64)
        self._vectors: NDArray[np.float32] = np.zeros((0, 0), np.float32)
        self._vector_sum: NDArray[np.float32] = np.zeros(1, np.float32)
        self._segments: postings.Segments = ()

    @property
    def nbytes(self) -> int:
        rows: int = self._size * (self._table.shape[0] * 8 + self._vectors.shape[1] * 4)
        return rows + self._text_bytes + sum(run.nbytes for run in self._segments)

    def snapshot(self) -> Snapshot:
        columns = Columns(*self._table[:, : self._size])
        return Snapshot(self, columns, self._vectors[: self._size], self._segments, self._vector_sum)

    def position(self, place: int) -> int:
        return bisect.bisect_left(self.places, place)

    def extend(self, sequence: int, records: Sequence[StoredMessage], rows: Sequence[Any]) -> None:
        """Takes in new messages, and the passage rows that are new or have got their vector."""
        first_record = len(self.records)
        self._add_records(records)
        first_place = records[0].place if records else np.inf
        new = sorted((row for row in rows if row[0] >= first_place), key=lambda row: row[:2])
        targets = [(self._unembedded.pop(row[:2]), row[5]) for row in rows if row[0] < first_place]
        if new:
            first = self._size
            self._add_passages(new, records, first_record)
            targets += [(number, row[5]) for number, row in enumerate(new, first) if row[5]]
        self._set_vectors(targets)
        self.sequence = sequence

    def _add_records(self, records: Sequence[StoredMessage]) -> None:
        for position, record in enumerate(records, len(self.records)):
            self.position_of_id[record.id] = position
            self.places.append(record.place)
            self.follows.append(self._last_place.get(record.session_id, 0))
            self._last_place[record.session_id] = record.place
            self._text_bytes += _RECORD_BYTES + record.content.__sizeof__() + len(record.metadata or "")
            if record.name and kind_of(record.role) == "user":
                self.people.add(record.name)
            if record.pin == PINNED_ALWAYS:
                self.always.append(position)
            if record.folded_into is not None:
                self.folded.setdefault(record.folded_into, []).append(record)
        self.records += records

    def _add_passages(self, rows: Sequence[Any], records: Sequence[StoredMessage], first_record: int) -> None:
        first, size = self._size, self._size + len(rows)
        if size > self._table.shape[1]:
            self._grow(size + size // 2)
        places, starts, stops, more, terms, vectors = zip(*rows, strict=True)
        owners = np.searchsorted(self.places[first_record:], places)
        new = Columns(*self._table[:, first:size])
        new.message[:], new.start[:], new.stop[:] = owners + first_record, starts, stops
        traits = np.array([self._traits(record) for record in records], np.int64)[owners].T
        new.sitting[:], new.time[:], new.kind[:], new.session[:] = traits[:4]
        new.agent[:], new.name[:], new.metadata[:], new.archived[:], new.abandoned[:] = traits[4:]
        previous = []
        for number, session in enumerate(new.session.tolist(), first):
            previous.append(self._last_passage.get(session, -1))
            self._last_passage[session] = number
        new.previous[:], new.following[:] = previous, -1
        linked = np.flatnonzero(new.previous >= 0)
        Columns(*self._table).following[new.previous[linked]] = linked + first
        self.windows.update((first + at, passages.spans(*rows[at][:4])) for at, spans in enumerate(more) if spans)
        self._unembedded.update((rows[at][:2], first + at) for at, vector in enumerate(vectors) if not vector)
        self._add_terms(terms, new, first)
        self._size = size

    def _add_terms(self, packed: Sequence[bytes], new: Columns, first: int) -> None:
        new.terms[:] = np.fromiter(map(len, packed), np.int64) // keywords.TERM.itemsize
        new.wording[:] = np.fromiter(map(hash, packed), np.int64)
        terms = keywords.unpack(b"".join(packed))
        self.terms += packed
        self._text_bytes += terms.nbytes + _BYTES_OBJECT * len(packed)
        holders = np.arange(first, first + len(packed), dtype=np.uint32).repeat(new.terms)
        everyone, is_mark = Columns(*self._table), terms < keywords.FIRST_HASH
        np.bitwise_or.at(everyone.marks, holders[is_mark], terms[is_mark])
        run = postings.run_of(terms[~is_mark], holders[~is_mark])
        gainers, losers = postings.rarity_changes(self._segments, run)
        np.add.at(everyone.rare_terms, gainers, 1)
        np.add.at(everyone.rare_terms, losers, -1)
        self._segments = postings.extended(self._segments, run)

    def _traits(self, record: StoredMessage) -> tuple[int, ...]:
        return (
            self._sittings[record.session_id, record.created_at // DAY],
            record.created_at,
            KINDS.index(kind_of(record.role)),
            self.sessions[record.session_id],
            self.agents[record.agent_id],
            self.names[record.name],
            self.metadata[record.metadata],
            record.archived_at is not None,
            record.abandoned,
        )

    def _grow(self, capacity: int) -> None:
        table = np.zeros((self._table.shape[0], capacity), np.int64)
        table[:, : self._size] = self._table[:, : self._size]
        vectors = np.zeros((capacity, self._vectors.shape[1]), np.float32)
        vectors[: self._size] = self._vectors[: self._size]
        self._table, self._vectors = table, vectors

    def _set_vectors(self, targets: list[tuple[int, bytes]]) -> None:
        if targets and not self._vectors.shape[1]:
            self._vectors = np.zeros((len(self._vectors), len(targets[0][1])), np.float32)
        columns = Columns(*self._table)
        for at in range(0, len(targets), 256):  # in pieces that stay in the processor's cache
            numbers, packed = zip(*targets[at : at + 256], strict=True)
            rows = np.array(numbers)
            vectors = unpack(packed)
            self._vectors[rows] = vectors
            self._vector_sum = self._vector_sum + vectors.sum(axis=0)
            columns.likeness[rows] = 1000 * np.vecdot(vectors, self._vectors[columns.previous[rows]])
            after = columns.following[rows]
            if len(late := np.flatnonzero((after >= 0) & (columns.embedded[after] == 1))):
                columns.likeness[after[late]] = 1000 * np.vecdot(vectors[late], self._vectors[after[late]])
            columns.embedded[rows] = 1
