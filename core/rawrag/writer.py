"""The write path: messages, through the chunker, into the store. Vectors come after."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Connection, delete

from rawrag import keywords
from rawrag.chunker import Passage, Said, Span, Windows
from rawrag.errors import InputError
from rawrag.messages import Message, encodable, kind_of
from rawrag.recipe import Recipe
from rawrag.store import archive, log, passages, schema, scrubbing, settings, users
from rawrag.store.database import Database, in_groups
from rawrag.store.log import Record


class Cut(NamedTuple):
    """A passage, ready to be stored."""

    spans: Passage
    terms: bytes
    rank: int


class Written(NamedTuple):
    """What an add stored. `fresh` holds all of its passages, or is None if they must be looked up."""

    user_id: str
    first_place: int
    fresh: list[passages.Waiting] | None
    said: dict[int, Said]


def write(database: Database, recipe: Recipe, user_id: str, batch: Sequence[Message]) -> Written:
    """Stores checked messages in one transaction."""
    count = recipe.count  # loads the model, so that its absence is an error before anything is written
    if isinstance(recipe.chunker, Windows):
        with writing(database, recipe, user_id, len(batch)) as writer:
            writer.add(batch)
        return Written(user_id, 0, None, {})  # a window may begin in an earlier message
    # Cutting is most of the work, and is done before the lock, while places are still numbers in the batch.
    said = [Said(number, each.role, each.name, encodable(each.content)) for number, each in enumerate(batch)]
    cuts = _with_terms(recipe.chunker.cut(said, count), dict(enumerate(said)))
    ids = [message.id or "" for message in batch]
    with writing(database, recipe, user_id, len(batch)) as writer:
        first, stored = writer.next_place, log.by_id(writer.connection, user_id, ids)
        if stored or len(set(ids)) < len(ids):
            writer.add(batch)
            return Written(user_id, min([first, *(record.place for record in stored)]), None, {})
        now = datetime.now(UTC)
        log.unmark_erased(writer.connection, user_id, ids)
        log.append(writer.connection, [Record.of(each, place, now) for place, each in enumerate(batch, first)])
        cuts = [Cut(tuple(Span(first + at, *rest) for at, *rest in spans), terms, rank) for spans, terms, rank in cuts]
        writer.put(cuts)
    fresh = [passages.Waiting(cut.spans, writer.state.sequence) for cut in cuts]
    return Written(user_id, first, fresh, dict(enumerate(said, first)))


def bring_up_to_date(database: Database, recipe: Recipe, user_id: str) -> None:
    """Finishes a reindex for this user, or raises if this process has the old recipe."""
    with writing(database, recipe, user_id):
        pass


@contextlib.contextmanager
def writing(database: Database, recipe: Recipe, user_id: str, places: int = 0) -> Iterator["Writer"]:
    """One transaction on one user, with `places` set aside for new messages."""
    with database.write() as connection:
        while not (state := users.lock(connection, user_id, places)):
            if not settings.get(connection, "recipe"):
                settings.put_if_absent(database, connection, "recipe", recipe.label)
            recipe.require(settings.get(connection, "recipe"))
            users.create(database, connection, user_id, recipe.label)
        writer = Writer(database, connection, recipe, user_id, state, places)
        if state.recipe != recipe.label:  # a reindex hasn't reached this user yet, or has overtaken this process
            recipe.require(settings.get(connection, "recipe"))
            writer.rebuild()
        yield writer


class Writer:
    """Changes one user's messages, and keeps their passages in step."""

    def __init__(
        self, database: Database, connection: Connection, recipe: Recipe, user_id: str, state: users.State, places: int
    ) -> None:
        self.database, self.connection, self.recipe, self.user_id = database, connection, recipe, user_id
        self.state = state
        self.next_place = state.places - places + 1

    def add(self, batch: Sequence[Message]) -> list[Record]:
        """Stores checked messages, replacing those whose id is there. Gives the rows that were written."""
        ids = [message.id or "" for message in batch]
        stored = {record.id: record for record in log.by_id(self.connection, self.user_id, ids)}
        now = datetime.now(UTC)
        written: dict[str, Record] = {}
        for message in batch:
            record = Record.of(message, self.next_place, now)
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

    def append(self, records: Sequence[Record]) -> None:
        """Stores new rows, whose places are among those set aside."""
        log.append(self.connection, records)
        if not isinstance(self.recipe.chunker, Windows):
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
        sessions: set[str] = set()
        for group in in_groups(places):
            table = schema.messages
            gone = delete(table).where(table.c.user_id == self.user_id, table.c.place.in_(group))
            rows = self.connection.execute(gone.returning(table.c.id, table.c.session_id)).all()
            sessions.update(row.session_id for row in rows)
            if marks := [{"user_id": self.user_id, "id": row.id} for row in rows]:
                self.connection.execute(self.database.insert(schema.erased).on_conflict_do_nothing(), marks)
            table = schema.uses
            self.connection.execute(delete(table).where(table.c.user_id == self.user_id, table.c.place.in_(group)))
        self._changed(places, sessions)
        scrubbing.owe(self.database, self.connection)

    def rebuild(self) -> None:
        """Makes all of the user's passages again, by this writer's recipe."""
        passages.drop(self.connection, self.user_id)
        records = log.from_place(self.connection, self.user_id)
        if isinstance(self.recipe.chunker, Windows):
            for session_id in {record.session_id for record in records}:
                self._cut_session(session_id)
        else:
            self._cut(records)
        users.change(self.connection, self.user_id, recipe=self.recipe.label, width=None)
        users.renew_epoch(self.connection, self.user_id)

    def _replace(self, records: Sequence[Record]) -> None:
        places = [record.place for record in records]
        if summaries := sorted(set(archive.summaries_of(self.connection, self.user_id, places)) - set(places)):
            self.erase(summaries)
        for record in records:
            values = {name: getattr(record, name) for name in ("role", "name", "metadata", "content")}
            log.change(self.connection, self.user_id, [record.place], archived_at=None, folded_into=None, **values)
        self._changed(places, {record.session_id for record in records})
        if not isinstance(self.recipe.chunker, Windows):
            self._cut(records)

    def _changed(self, places: Sequence[int], sessions: Iterable[str]) -> None:
        """Undoes what rested on the old text of these messages."""
        archive.release(self.connection, self.user_id, places)
        passages.drop(self.connection, self.user_id, places)
        users.renew_epoch(self.connection, self.user_id)
        if isinstance(self.recipe.chunker, Windows):
            for session_id in sessions:
                passages.drop(self.connection, self.user_id, [record.place for record in self._session(session_id)])
                self._cut_session(session_id)

    def _session(self, session_id: str, first_place: int = 0) -> list[Record]:
        where = (schema.messages.c.session_id == session_id, schema.messages.c.place >= first_place)
        return sorted(log.latest(self.connection, self.user_id, *where), key=lambda record: record.place)

    def _cut_session(self, session_id: str, first_place: int = 0, skip: int = 0) -> None:
        self._cut(self._session(session_id, first_place), skip)

    def _cut(self, records: Sequence[Record], skip: int = 0) -> None:
        said = {record.place: as_said(record) for record in records}
        chunker, messages = self.recipe.chunker, list(said.values())
        cut = chunker.cut(messages, skip) if isinstance(chunker, Windows) else chunker.cut(messages, self.recipe.count)
        self.put(_with_terms(cut, said))


def _with_terms(cut: Iterable[Passage], said: dict[int, Said]) -> list[Cut]:
    return [
        Cut(
            spans,
            keywords.terms(" ".join(said[place].text[start:stop] for place, start, stop in spans)),
            passages.USERS_WORDS if kind_of(said[spans[0].place].role) == "user" else passages.OTHERS_WORDS,
        )
        for spans in cut
    ]


def as_said(record: Record) -> Said:
    return Said(record.place, record.role, record.name, encodable(record.content))


def _replacing(old: Record, new: Record) -> Record:
    if new.session_id != old.session_id:
        raise InputError(
            f"The id {new.id!r} belongs to a message in another of this user's sessions. "
            "Pass that session to replace it, or use a new id."
        )
    return old._replace(
        role=new.role, name=new.name or old.name, metadata=new.metadata or old.metadata, content=new.content
    )
