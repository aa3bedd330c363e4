"""One user's passages in memory, with their vectors and terms. An index grows; any other change makes a new one."""

import operator
import string
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rawrag.index import postings
from rawrag.index.columns import KINDS, OF_MESSAGE, OF_TAGGER, ROW_BYTES, TOOL, Columns, Ints
from rawrag.index.postings import Terms
from rawrag.index.records import Codes, Records
from rawrag.models.vectors import Floats, Packed, dots
from rawrag.store import passages
from rawrag.store.log import StoredMessage
from rawrag.text import keywords
from rawrag.text.chunker import Passage, Span
from rawrag.write import tagging
from rawrag.write.cutting import chunk_input
from rawrag.write.indexer import Indexer

TAGGED_AT_ONCE = 1000  # passages, so that no recall waits long for what the store hasn't tagged yet
_DIGITS = string.digits.encode()
_PATTERN_BYTES = 100  # an entry in a dict
# What a passage's columns become when it goes.
_DEAD = {
    **dict.fromkeys(("previous", "following", "session", "agent", "name", "metadata"), -1),
    **dict.fromkeys(("terms", "embedded", "scale", "likeness", "time", "archived"), 0),
    "abandoned": 1,
    "kind": KINDS.index(TOOL),
}


class Snapshot(NamedTuple):
    """The index as it stood. Later additions don't disturb it."""

    source: "Index"
    columns: Columns
    packed: Packed
    terms: Terms
    segments: postings.Segments
    vector_sum: Floats

    def vectors(self, numbers: Ints | Sequence[int]) -> Floats:
        """At length 1, or zeros."""
        found: Floats = self.packed.take(numbers, axis=0).astype(np.float32)
        found *= self.columns.scale.take(numbers)[:, None]
        return found

    def terms_of(self, numbers: Ints) -> tuple[Ints, Terms]:
        """Each of their terms, with the position in `numbers` of the passage that holds it."""
        which, positions = postings.spread(self.columns.terms_at[numbers], self.columns.terms[numbers])
        return which, self.terms[positions]


class Index(Records):
    def __init__(self, epoch: int, indexer: str = "") -> None:
        super().__init__()
        self.epoch, self.sequence, self.indexer = epoch, 0, indexer
        self.windows: dict[int, Passage] = {}  # the passages of more than one span
        self.derived: dict[str, Any] = {}  # others' caches of this text, which must go when any of it changes
        self.size = self.dead = 0  # passages, and those of them that have gone
        self._patterns: list[dict[int, int]] = [{}]  # in a list, so that a twin shares it
        self._untagged: list[int] = []
        self._last_passage: dict[int, int] = {}  # by session
        self._unembedded: dict[tuple[int, int], int] = {}
        self._table = Columns.zeros(0)
        self._packed: Packed = np.zeros((0, 0), np.int8)
        self._terms: Terms = np.zeros(0, keywords.TERM)
        self._term_count = 0
        self._vector_sum: Floats = np.zeros(1, np.float32)
        self._segments: postings.Segments = ()
        self._snapshot: tuple[Any, ...] = ()  # without the index itself: a cycle would keep erased text alive

    @property
    def nbytes(self) -> int:
        rows: int = self.size * (ROW_BYTES + _PATTERN_BYTES + self._packed.shape[1])
        return rows + self._text_bytes + self._term_count * (keywords.TERM.itemsize + np.dtype(np.uint64).itemsize)

    def snapshot(self) -> Snapshot:
        if not self._snapshot:
            columns, packed = self._table.rows(0, self.size), self._packed[: self.size]
            self._snapshot = columns, packed, self._terms, self._segments, self._vector_sum
        return Snapshot(self, *self._snapshot)

    def load(self, pages: Iterable[tuple[Sequence[StoredMessage], Sequence[Any]]]) -> None:
        """Takes in new messages, a page at a time, each with all of its passage rows in order."""
        first = self.size
        for records, rows in pages:
            self._append(records)
            self._add_passages(rows)
        self._post(first)

    def extend(self, sequence: int, records: Sequence[StoredMessage], rows: Sequence[Any]) -> None:
        """Takes in new messages, and the passage rows that are new or have got their vector."""
        first_place = records[0].place if records else np.inf
        known = [row for row in rows if row[0] < first_place]
        numbers = [self._unembedded.pop(row[:2]) for row in known]
        self.load([(records, sorted((row for row in rows if row[0] >= first_place), key=operator.itemgetter(0, 1)))])
        if known:
            *_, vectors, tags = zip(*known, strict=True)
            self._fill_in(np.array(numbers), vectors, tags)
            self._compare_with_previous(np.append(numbers, self._table.following[numbers]))
        self.sequence = sequence

    def revised(self, epoch: int, changed: Mapping[int, StoredMessage | None], rows: Sequence[Any]) -> Self:
        """A new index, with the messages at those places erased or replaced. `rows` are all of their passages now."""
        old, new, positions = self.snapshot(), self._twin(), list(map(self.position, changed))
        numbers = np.flatnonzero(np.isin(old.columns.message, positions) & (old.columns.session >= 0))
        new.epoch, new.derived, new.dead = epoch, {}, self.dead + len(numbers)
        new._remove_passages(old, numbers)
        for position, record in zip(positions, changed.values(), strict=True):
            new._replace(position, record)
        new.load([((), rows)])
        for record in (self.records[position] for position in positions):
            new._relink(self.sessions[record.session_id])
            new._forget_codes(record)
        return new

    def tag(self, indexer: Indexer) -> None:
        """Works out the newest of the tags that the store lacks: it has none before a passage is embedded."""
        if not self._untagged:
            return
        snapshot, numbers = self.snapshot(), np.array(self._untagged)
        columns = snapshot.columns
        numbers = np.unique(numbers[~columns.tagged[numbers] & columns.by_user[numbers]])
        self._untagged, numbers = numbers[:-TAGGED_AT_ONCE].tolist(), numbers[-TAGGED_AT_ONCE:]
        where = (column[numbers].tolist() for column in (columns.message, columns.start, columns.stop))
        spans = [(Span(*each),) for each in zip(*where, strict=True)]
        said = {position: chunk_input(self.records[position]) for position in set(columns.message[numbers].tolist())}
        self._set_tags(numbers, tagging.tags(indexer, spans, snapshot.vectors(numbers), said))

    def _add_passages(self, rows: Sequence[Any]) -> None:
        """All of some messages' passages, in order."""
        if not rows:
            return
        first, size = self.size, self.size + len(rows)
        if size > len(self._packed):
            self._table = Columns(*[_grown(column, first, size) for column in self._table.each])
            self._packed = _grown(self._packed, first, size)
        places, starts, stops, more, terms, vectors, tags = (
            list(map(operator.itemgetter(at), rows)) for at in range(7)
        )
        new = self._table.rows(first, size)
        distinct, firsts, owners = np.unique(places, return_index=True, return_inverse=True)
        positions = list(map(self.position, distinct.tolist()))
        records = [self.records[position] for position in positions]
        new.message[:], new.first[:] = np.take(positions, owners), first + firsts[owners]
        new.start[:], new.stop[:] = starts, stops
        traits = np.array([self._traits(record) for record in records], np.int64)[owners].T
        for column, values in zip(new[OF_MESSAGE], traits, strict=True):
            column[:] = values
        new.pattern[:] = self._pattern_numbers(
            records[owner].content[a:b] for owner, a, b in zip(owners.tolist(), starts, stops, strict=True)
        )
        previous, last = [], self._last_passage
        for number, session in enumerate(new.session.tolist(), first):
            previous.append(last.get(session, -1))
            last[session] = number
        new.previous[:], new.following[:] = previous, -1
        linked = np.flatnonzero(new.previous >= 0)
        self._table.following[new.previous[linked]] = linked + first
        if any(more):
            self.windows.update((first + at, passages.spans(*rows[at][:4])) for at, each in enumerate(more) if each)
        if not all(vectors):
            self._unembedded.update((rows[at][:2], first + at) for at, each in enumerate(vectors) if not each)
        self._add_terms(terms, new)
        self.size, numbers = size, np.arange(first, size)
        self._fill_in(numbers, vectors, tags)
        self._compare_with_previous(numbers)

    def _pattern_numbers(self, texts: Iterable[str]) -> list[int]:
        [known] = self._patterns
        return [
            known.setdefault(hash(text.encode("utf-8", "replace").translate(None, _DIGITS)), len(known))
            for text in texts
        ]

    def _add_terms(self, packed: Sequence[bytes], new: Columns) -> None:
        new.terms[:] = np.fromiter(map(len, packed), np.int64) // keywords.TERM.itemsize
        new.terms_at[:] = self._term_count + new.terms.cumsum() - new.terms
        new.wording[:] = np.fromiter(map(hash, packed), np.int64)
        terms = keywords.unpack(b"".join(packed))
        if (count := self._term_count + len(terms)) > len(self._terms):
            self._terms = _grown(self._terms, self._term_count, count)
        self._terms[self._term_count : count], self._term_count = terms, count

    def _post(self, first: int) -> None:
        """Makes the passages from that one on findable by their terms."""
        if first == self.size:
            return
        terms = self._terms[self._table.terms_at[first] : self._term_count]
        run = postings.run_of(terms, np.arange(first, self.size), self._table.terms[first : self.size])
        marks, run = np.split(run, [run.searchsorted(np.uint64(keywords.FIRST_HASH << 32))])
        np.bitwise_or.at(self._table.marks, postings.holders_in(marks), postings.terms_in(marks).astype(np.int8))
        gainers, losers = postings.rarity_changes(self._segments, run)
        np.add.at(self._table.rare_terms, gainers, np.int32(1))
        np.add.at(self._table.rare_terms, losers, np.int32(-1))
        self._segments = postings.extended(self._segments, run)

    def _fill_in(self, numbers: Ints, vectors: Sequence[bytes | None], tags: Sequence[bytes | None]) -> None:
        self._set_tags(numbers, tags)
        self._untagged += numbers[~self._table.tagged[numbers]].tolist()
        if len(numbers := numbers[np.fromiter(map(bool, vectors), bool)]):
            packed = np.frombuffer(b"".join(filter(None, vectors)), np.int8).reshape(len(numbers), -1)
            if not self._packed.shape[1]:
                self._packed = np.zeros((len(self._packed), packed.shape[1]), np.int8)
            self._packed[numbers] = packed
            self._table.scale[numbers] = scale = np.maximum(dots(packed, packed), 1) ** -0.5
            self._table.embedded[numbers] = True
            self._vector_sum = self._vector_sum + np.einsum("i,ij->j", scale, packed)
        self._snapshot = ()

    def _set_tags(self, numbers: Ints, tags: Sequence[bytes | None]) -> None:
        fields = np.frombuffer(b"".join([each or tagging.UNTAGGED for each in tags]), tagging.PACKED)
        for column, name in zip(self._table[OF_TAGGER], tagging.PACKED.names or (), strict=True):
            column[numbers] = fields[name]
        self._table.tagged[numbers] = [each is not None for each in tags]

    def _compare_with_previous(self, numbers: Ints) -> None:
        table = self._table
        if len(numbers := numbers[numbers >= 0]) and self._packed.shape[1]:
            before = table.previous[numbers]
            products = dots(self._packed[numbers], self._packed[before]) * (before >= 0)
            table.likeness[numbers] = products * table.scale[numbers] * table.scale[before]

    def _remove_passages(self, old: Snapshot, numbers: Ints) -> None:
        """Nothing of their words stays. Counts of terms may lag a little, until the user is next loaded."""
        postings.strike(self._segments, postings.run_of(old.terms_of(numbers)[1], numbers, old.columns.terms[numbers]))
        self._terms[postings.spread(old.columns.terms_at[numbers], old.columns.terms[numbers])[1]] = 0
        if self._packed.shape[1]:
            self._vector_sum = self._vector_sum - old.vectors(numbers).sum(axis=0)
        self._packed[numbers] = 0
        self._table = self._table._replace(**{name: getattr(self._table, name).copy() for name in _DEAD})
        for name, value in _DEAD.items():
            getattr(self._table, name)[numbers] = value
        for message, start in zip(old.columns.message[numbers], old.columns.start[numbers], strict=True):
            self._unembedded.pop((self.places[message], start), None)
        self._snapshot = ()

    def _relink(self, session: int) -> None:
        table = self._table
        numbers = np.flatnonzero(table.session[: self.size] == session)
        chain = np.concatenate([[-1], numbers[np.argsort(table.message[numbers], kind="stable")], [-1]])
        numbers = chain[1:-1]
        moved = numbers[table.previous[numbers] != chain[:-2]]
        table.previous[numbers], table.following[numbers] = chain[:-2], chain[2:]
        self._last_passage[session] = chain.item(-2)
        self._compare_with_previous(moved)

    def _forget_codes(self, old: StoredMessage) -> None:
        """A name, a session's or metadata that no passage has any more is erased text too."""
        table = self._table.rows(0, self.size)
        coded: list[tuple[Codes[Any], Ints, object]] = [
            (self.agents, table.agent, old.agent_id),
            (self.names, table.name, old.name),
            (self.metadata, table.metadata, old.metadata),
        ]
        for codes, column, value in coded:
            if value and not (column == codes.get(value, -2)).any():
                codes.pop(value, None)
        if not self._last_place.get(self.sessions.get(old.session_id, -1)):
            self.sessions.pop(old.session_id, None)
        self.people &= self.names.keys()


def _grown(array: NDArray[Any], used: int, size: int) -> NDArray[Any]:
    """With room to spare, which takes no memory until it is used."""
    larger = np.zeros((size + size // 2, *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger
