"""The write path: messages, through the chunker, into the store. Vectors come after."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from rawrag.errors import InputError
from rawrag.messages import Message, encodable
from rawrag.store import archive, log, passages, scrubbing, settings, users, uses
from rawrag.store.database import Connection, Database
from rawrag.store.log import StoredMessage
from rawrag.store.reader import Reader
from rawrag.text.chunker import ChunkInput, Span
from rawrag.text.digests import digest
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
        if stored or len(set(ids)) < len(ids):
            writer.add(batch)
            return Written(user_id, min([first, *(record.place for record in stored)]), None, {})
        now = datetime.now(UTC)
        log.unmark_erased(writer.connection, user_id, ids)
        log.append(
            writer.connection,
            [StoredMessage.of(each, place, now) for place, each in enumerate(batch, first)],
            writer.state.sequence,
        )
        cuts = [Cut(tuple(Span(first + at, *rest) for at, *rest in spans), terms, rank) for spans, terms, rank in cuts]
        writer.put(cuts)
    fresh = [passages.Waiting(cut.spans, writer.state.sequence) for cut in cuts]
    return Written(user_id, first, fresh, dict(enumerate(said, first)))


def bring_up_to_date(database: Database, indexer: Indexer, user_id: str) -> None:
    """Finishes a reindex for this user, or raises if this process has the old indexer."""
    with writing(database, indexer, user_id):
        pass


@contextlib.contextmanager
def writing(database: Database, indexer: Indexer, user_id: str, places: int = 0) -> Iterator["Writer"]:
    """One transaction on one user, with `places` set aside for new messages."""
    with database.write() as connection:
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
        super().__init__(connection, user_id)
        self.database, self.indexer, self.state = database, indexer, state
        self.next_place = state.places - places + 1

    def add(self, batch: Sequence[Message]) -> list[StoredMessage]:
        """Stores checked messages, replacing those whose id is there. Gives the rows that were written."""
        ids = [message.id or "" for message in batch]
        stored = {record.id: record for record in self.by_id(ids)}
        now = datetime.now(UTC)
        written: dict[str, StoredMessage] = {}
        for message in batch:
            record = StoredMessage.of(message, self.next_place, now)
            if old := written.get(record.id) or stored.get(record.id):
                record = _replacing(old, record)
            else:
                self.next_place += 1
            written[record.id] = record
        replaced = [record for record in written.values() if record != stored.get(record.id, record)]
        new = [record for record in written.values() if record.id not in stored]
        if replaced:
            self._replace(replaced)
        if new:
            log.unmark_erased(self.connection, self.user_id, [record.id for record in new])
            self.append(new)
        return replaced + new

    def append(self, records: Sequence[StoredMessage]) -> None:
        """Stores new rows, whose places are among those set aside."""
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

    def erase(self, places: Sequence[int]) -> None:
        """Erases messages and the summaries made from them. What those stood for comes back from the archive."""
        places = [*places, *archive.summaries_of(self.connection, self.user_id, places)]
        gone = log.remove(self.connection, self.user_id, places)
        log.mark_erased(self.database, self.connection, self.user_id, [record.id for record in gone])
        uses.drop(self.connection, self.user_id, places)
        self._changed(places, {record.session_id for record in gone})
        scrubbing.owe(self.database, self.connection)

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

    def _replace(self, records: Sequence[StoredMessage]) -> None:
        places = [record.place for record in records]
        if summaries := sorted(set(archive.summaries_of(self.connection, self.user_id, places)) - set(places)):
            self.erase(summaries)
        for record in records:
            values = {name: getattr(record, name) for name in ("role", "name", "metadata", "content")} | {
                "digest": digest(record.content)
            }
            log.change(self.connection, self.user_id, [record.place], archived_at=None, folded_into=None, **values)
        self._changed(places, {record.session_id for record in records})
        if not self.indexer.chunker.crosses_messages:
            self._cut(records)

    def _changed(self, places: Sequence[int], sessions: Iterable[str]) -> None:
        """Undoes what rested on the old text of these messages."""
        archive.release(self.connection, self.user_id, places)
        passages.drop(self.connection, self.user_id, places)
        users.renew_epoch(self.connection, self.user_id)
        if self.indexer.chunker.crosses_messages:
            for session_id in sessions:
                passages.drop(
                    self.connection,
                    self.user_id,
                    [record.place for record in log.of_session(self.connection, self.user_id, session_id)],
                )
                self._cut_session(session_id)

    def _cut_session(self, session_id: str, first_place: int = 0, skip: int = 0) -> None:
        self._cut(log.of_session(self.connection, self.user_id, session_id, first_place), skip)

    def _cut(self, records: Sequence[StoredMessage], skip: int = 0) -> None:
        said = {record.place: chunk_input(record) for record in records}
        self.put(with_terms(self.indexer.chunker.cut(list(said.values()), self.indexer.count, skip), said))


def _replacing(old: StoredMessage, new: StoredMessage) -> StoredMessage:
    if new.session_id != old.session_id:
        raise InputError(
            f"The id {new.id!r} belongs to a message in another of this user's sessions. "
            "Pass that session to replace it, or use a new id."
        )
    return old._replace(
        role=new.role, name=new.name or old.name, metadata=new.metadata or old.metadata, content=new.content
    )
