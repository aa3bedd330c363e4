"""The write path: messages, through the chunker, into the store. Vectors come after."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from rawrag.errors import InputError
from rawrag.messages import Message, encodable
from rawrag.store import archive, erasures, log, passages, scrubbing, settings, tombstones, turns, users, uses
from rawrag.store.database import Connection, Database
from rawrag.store.log import StoredMessage
from rawrag.store.reader import Reader
from rawrag.store.tombstones import Tombstone
from rawrag.text.chunker import ChunkInput, Span
from rawrag.text.digests import digest
from rawrag.write import races
from rawrag.write.cutting import Cut, chunk_input, with_terms
from rawrag.write.indexer import Indexer


class Written(NamedTuple):
    """What an add stored. `fresh` holds all of its passages, or is None if they must be looked up."""

    user_id: str
    first_place: int
    fresh: list[passages.Waiting] | None
    said: dict[int, ChunkInput]


def write(database: Database, indexer: Indexer, user_id: str, batch: Sequence[Message]) -> Written:
    """Stores checked messages in one transaction."""
    indexer.embedder  # noqa: B018 (a model that can't be loaded is an error before anything is written)
    if indexer.chunker.crosses_messages:
        with writing(database, indexer, user_id, len(batch)) as writer:
            writer.add(batch)
        return Written(user_id, 0, None, {})  # a window may begin in an earlier message
    # Cutting is most of the work, and is done before the lock, while places are still numbers in the batch.
    said = [ChunkInput(number, each.role, each.name, encodable(each.content)) for number, each in enumerate(batch)]
    cuts = with_terms(indexer.chunker.cut(said, indexer.count), dict(enumerate(said)))
    ids = [message.id or "" for message in batch]
    with writing(database, indexer, user_id, len(batch)) as writer:
        first, stored = writer.next_place, writer.by_id(ids)
        if stored or len(set(ids)) < len(ids) or writer.erasures:
            writer.add(batch)
            return Written(user_id, min([first, *(record.place for record in stored)]), None, {})
        now = datetime.now(UTC)
        records = _chained(StoredMessage.of(each, place, now) for place, each in enumerate(batch, first))
        log.append(writer.connection, records, writer.state.sequence)
        cuts = [Cut(tuple(Span(first + at, *rest) for at, *rest in spans), terms, rank) for spans, terms, rank in cuts]
        writer.put(cuts)
    fresh = [passages.Waiting(cut.spans, writer.state.sequence) for cut in cuts]
    return Written(user_id, first, fresh, dict(enumerate(said, first)))


def bring_up_to_date(database: Database, indexer: Indexer, user_id: str) -> None:
    """Finishes a reindex for this user, or raises if this process has the old indexer."""
    with writing(database, indexer, user_id):
        pass


@contextlib.contextmanager
def writing(
    database: Database, indexer: Indexer, user_id: str, places: int = 0, durable: bool = True
) -> Iterator["Writer"]:
    """One transaction on one user, with `places` set aside for new messages."""
    with races.begun(), database.write(durable=durable) as connection:
        while not (state := users.lock(connection, user_id, places)):
            if not settings.get(connection, settings.INDEXER):
                settings.put_if_absent(database, connection, settings.INDEXER, indexer.label)
            indexer.require(settings.get(connection, settings.INDEXER))
            users.create(database, connection, user_id, indexer.label)
        writer = Writer(database, connection, indexer, user_id, state, places)
        if state.indexer != indexer.label:  # a reindex hasn't reached this user yet, or has overtaken this process
            indexer.require(settings.get(connection, settings.INDEXER))
            writer.rebuild()
        yield writer


class Writer(Reader):
    """Changes one user's messages, and keeps their passages in step."""

    def __init__(
        self,
        database: Database,
        connection: Connection,
        indexer: Indexer,
        user_id: str,
        state: users.State,
        places: int,
    ) -> None:
        super().__init__(database, connection, user_id)
        self.indexer, self.state = indexer, state
        self.next_place = state.places - places + 1
        self._began = races.began()

    @functools.cached_property
    def erasures(self) -> list[Callable[[StoredMessage], bool]]:
        """Those that came after this write began."""
        return erasures.since(self.connection, self.user_id, self.state, self._began)

    def take_place(self) -> int:
        """The next of those that were set aside."""
        self.next_place += 1
        return self.next_place - 1

    def add(self, batch: Sequence[Message]) -> None:
        """Stores checked messages, replacing those whose id is there."""
        stored = {record.id: record for record in self.by_id([message.id or "" for message in batch])}
        now = datetime.now(UTC)
        written: dict[str, StoredMessage] = {}
        for message in batch:
            id = message.id or ""
            old = written.get(id) or stored.get(id)
            written[id] = _replacing(old, message) if old else StoredMessage.of(message, self.take_place(), now)
        self.replace([(stored[id], new) for id, new in written.items() if new != stored.get(id, new)])
        self.append(_chained(record for id, record in written.items() if id not in stored))

    def append(self, records: Sequence[StoredMessage]) -> None:
        """Stores new rows, whose places are among those set aside. What a later erasure covers is erased on arrival."""
        if self.erasures:
            covered = {record.place for record in records if any(covers(record) for covers in self.erasures)}
            self.bury([Tombstone.of(record) for record in records if record.place in covered])
            records = [record for record in records if record.place not in covered]
        if not records:
            return
        log.append(self.connection, records, self.state.sequence)
        if not self.indexer.chunker.crosses_messages:
            self._cut(records)
            return
        for session_id in dict.fromkeys(record.session_id for record in records):
            # The session's last window was cut short by its end, so it is cut again with what now follows.
            if begun := passages.drop_last(self.connection, self.user_id, session_id):
                users.renew_epoch(self.connection, self.user_id)
            self._cut_session(session_id, *(begun or (0, 0)))

    def put(self, cuts: Iterable[Cut]) -> None:
        passages.append(self.connection, [passages.row(self.user_id, self.state.sequence, *cut) for cut in cuts])

    def bury(self, rows: Sequence[Tombstone]) -> None:
        tombstones.put(self.connection, self.user_id, rows, self.state.sequence)

    def set_abandoned(self, places: Sequence[int], abandoned: bool) -> None:
        """What a message stood for in the archive comes back when it leaves, and a summary made from it goes."""
        if not places:
            return
        if abandoned:
            self.erase(archive.summaries_of(self.connection, self.user_id, places))
            archive.release(self.connection, self.user_id, places)
        log.change(self.connection, self.user_id, places, abandoned=int(abandoned))
        users.renew_epoch(self.connection, self.user_id)

    def erase(self, places: Sequence[int]) -> list[StoredMessage]:
        """Erases messages and the summaries made from them. What those stood for comes back from the archive."""
        places = [*places, *archive.summaries_of(self.connection, self.user_id, places)]
        if gone := log.remove(self.connection, self.user_id, places):
            self.bury([Tombstone.of(record) for record in gone])
            uses.drop(self.connection, self.user_id, places)
            turns.drop(self.connection, self.user_id, places)
            self._changed(gone)
        return gone

    def replace(self, pairs: Sequence[tuple[StoredMessage, StoredMessage]], *, by_caller: bool = False) -> None:
        """Takes old rows, each with its new form. Unless its caller changed it, their own copy is now out of date."""
        if not pairs:
            return
        places = [old.place for old, _ in pairs]
        self.erase(sorted(set(archive.summaries_of(self.connection, self.user_id, places)) - set(places)))
        for old, new in pairs:
            values = {name: getattr(new, name) for name in ("role", "name", "metadata", "content", "former")}
            if not by_caller and new.content != old.content:
                values |= {"edited": 1, "former": tombstones.with_text(old.former, old.content)}
            values |= {"digest": digest(new.content), "archived_at": None, "folded_into": None}
            log.change(self.connection, self.user_id, [old.place], **values)
        self._changed([old for old, _ in pairs])
        if not self.indexer.chunker.crosses_messages:
            self._cut([new for _, new in pairs])

    def rebuild(self) -> None:
        """Makes all of the user's passages again, by this writer's indexer."""
        passages.drop(self.connection, self.user_id)
        records = log.from_place(self.connection, self.user_id)
        if self.indexer.chunker.crosses_messages:
            for session_id in {record.session_id for record in records}:
                self._cut_session(session_id)
        else:
            self._cut(records)
        users.change(self.connection, self.user_id, indexer=self.indexer.label, width=None)
        users.renew_epoch(self.connection, self.user_id)

    def _changed(self, records: Sequence[StoredMessage]) -> None:
        """Undoes what rested on the old text of these messages."""
        connection, user_id = self.connection, self.user_id
        places, sessions = [record.place for record in records], {record.session_id for record in records}
        archive.release(connection, user_id, places)
        passages.drop(connection, user_id, places)
        turns.strike(connection, user_id, {record.id for record in records}, sessions)
        users.renew_epoch(connection, user_id)
        scrubbing.owe(self.database, connection)
        for session_id in sessions if self.indexer.chunker.crosses_messages else ():
            passages.drop(connection, user_id, [each.place for each in log.of_session(connection, user_id, session_id)])
            self._cut_session(session_id)

    def _cut_session(self, session_id: str, first_place: int = 0, skip: int = 0) -> None:
        self._cut(log.of_session(self.connection, self.user_id, session_id, first_place), skip)

    def _cut(self, records: Sequence[StoredMessage], skip: int = 0) -> None:
        said = {record.place: chunk_input(record) for record in records}
        self.put(with_terms(self.indexer.chunker.cut(list(said.values()), self.indexer.count, skip), said))


def _chained(batch: Iterable[StoredMessage]) -> list[StoredMessage]:
    """What one agent adds to a session at once is a stretch of its thread."""
    chained: list[StoredMessage] = []
    for record in batch:
        before = chained[-1] if chained else None
        follows = before and (before.session_id, before.agent_id) == (record.session_id, record.agent_id)
        chained.append(record._replace(parent=before.place) if before and follows else record)
    return chained


def _replacing(old: StoredMessage, message: Message) -> StoredMessage:
    if (message.session_id or "") != old.session_id:
        raise InputError(
            f"The id {old.id!r} belongs to a message in another of this user's sessions. "
            "Pass that session to replace it, or use a new id."
        )
    new = old.with_content(message.content)._replace(role=message.role, name=message.name or old.name)
    return new if message.metadata is None else new._replace(metadata=log.metadata_text(message.metadata))
