"""What an operator does between cycles: pin, restore, and retire an agent."""

import contextlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from rawrag.store import archive, log, users
from rawrag.store.database import Database
from rawrag.store.filters import Filters, matching
from rawrag.store.log import StoredMessage
from rawrag.write.indexer import Indexer
from rawrag.write.writer import Writer, writing


def pin(database: Database, indexer: Indexer, user_id: str, filters: Filters, level: int) -> int:
    """A message that was archived comes back with its pin."""
    with _changing(database, indexer, user_id, filters) as (writer, records):
        if writer:
            _bring_back(writer, records if level else [])
            log.change(writer.connection, user_id, [record.place for record in records], pin=level)
    return len(records)


def restore(database: Database, indexer: Indexer, user_id: str, filters: Filters) -> int:
    """Naming a summary brings back its sources. Gives how many of the originals came back."""
    with _changing(database, indexer, user_id, filters) as (writer, records):
        if not writer:
            return 0
        before = archive.count(writer.connection, user_id)
        named = {record.place for record in records if archive.is_summary(record)}
        _bring_back(writer, [*records, *archive.standing_behind(writer.connection, user_id, sorted(named))])
        return before - archive.count(writer.connection, user_id)


def retire(database: Database, indexer: Indexer, user_id: str, filters: Filters) -> int:
    """Others' messages for which the agent's stood come back, and summaries that hold its words go."""
    with _changing(database, indexer, user_id, filters) as (writer, records):
        leaving = [record for record in records if record.folded_into != archive.RETIRED]
        if not writer or not leaving:
            return 0
        places, now = [record.place for record in leaving], log.instant(datetime.now(UTC))
        undone = _undo_summaries(writer, leaving)
        archive.release(writer.connection, user_id, places)
        log.change(writer.connection, user_id, places, archived_at=now, folded_into=archive.RETIRED)
    return len(set(places) - undone)


@contextlib.contextmanager
def _changing(
    database: Database, indexer: Indexer, user_id: str, filters: Filters
) -> Iterator[tuple[Writer | None, list[StoredMessage]]]:
    """The matching messages, under the user's lock. No writer if there are none, so that no user is made."""
    with database.read() as connection:
        any_match = bool(matching(connection, user_id, filters))
    if not any_match:
        yield None, []
        return
    with writing(database, indexer, user_id) as writer:
        yield writer, log.by_place(writer.connection, user_id, matching(writer.connection, user_id, filters))
        users.renew_epoch(writer.connection, user_id)


def _bring_back(writer: Writer, records: Sequence[StoredMessage]) -> None:
    archived = [record for record in records if record.archived_at is not None]
    _undo_summaries(writer, archived)
    log.change(
        writer.connection, writer.user_id, [record.place for record in archived], archived_at=None, folded_into=None
    )


def _undo_summaries(writer: Writer, records: Sequence[StoredMessage]) -> set[int]:
    """A source that leaves its summary loses the link by which `forget` would reach it, so the summary goes now."""
    places = [record.place for record in records if not archive.is_summary(record)]
    if summaries := archive.summaries_of(writer.connection, writer.user_id, places):
        writer.erase(summaries)
    return set(summaries)
