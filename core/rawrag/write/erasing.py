"""Finds what an erasure matches, and erases it."""

import json
import re
from collections.abc import Sequence

from rawrag.store import archive, erasures, log, passages, scrubbing, settings, threads, users, uses
from rawrag.store.database import Database
from rawrag.store.filters import Filters, matching
from rawrag.store.log import StoredMessage
from rawrag.store.reader import Reader
from rawrag.write.indexer import Indexer
from rawrag.write.writer import Writer

_NUMBER = re.compile(r"\d+")


def forget(database: Database, user_id: str, filters: Filters, *, dry_run: bool = False, scrub: bool = True) -> int:
    """With `scrub`, the caller settles the scrub next, and whoever comes first does it if the caller dies."""
    if dry_run:
        with database.snapshot() as connection:
            return len(matching(connection, user_id, filters))
    with database.write() as connection:
        while not (state := users.lock(connection, user_id)):  # their first write may be on its way
            users.create(database, connection, user_id, users.STALE)
        if places := matching(connection, user_id, filters):
            # By the user's own indexer, so that erasing works whichever embedder the store has.
            indexer = Indexer.of(state.indexer or settings.get(connection, settings.INDEXER) or "")
            writer = Writer(database, connection, indexer, user_id, state, 0)
            if state.indexer == users.STALE:
                passages.drop(connection, user_id)
            if filters.message_ids:
                erase(writer, writer.by_place(places))
            else:  # a twin that the filters don't match was said elsewhere, and stays
                _drop_titles(writer, writer.erase(places))
            scrubbing.owe(database, connection, soon=scrub)
        threads.drop_empty(connection, user_id)
        if filters == Filters():
            uses.drop(connection, user_id)
            users.change(connection, user_id, regrets=0)
        erasures.note(connection, user_id, state, filters)
    return len(places)


def erase(writer: Writer, records: Sequence[StoredMessage], edits: Sequence[tuple[StoredMessage, str]] = ()) -> None:
    """Erases messages, and gives others new texts. What consolidation had put behind the old texts goes too."""
    changed = [*records, *(record for record, _ in edits)]
    doomed = [record.place for record in (*records, *twins(writer, changed))]
    writer.replace([(record, record.with_content(text)) for record, text in edits])
    _drop_titles(writer, [*changed, *writer.erase(doomed)])
    scrubbing.owe(writer.database, writer.connection, soon=True)


def twins(reader: Reader, keepers: Sequence[StoredMessage]) -> list[StoredMessage]:
    """The archived messages that say nothing but what these say. A ticket with a number of its own is no twin."""
    found: dict[int, StoredMessage] = {}
    named = {keeper.place for keeper in keepers}
    while keepers:
        by_place = {keeper.place: keeper for keeper in keepers}
        behind = (each for each in reader.standing_behind(list(by_place)) if each.place not in found)
        keepers = [each for each in behind if _says_no_more(each, by_place[each.folded_into or 0])]
        found |= {each.place: each for each in keepers}
    return [record for place, record in found.items() if place not in named]


def _says_no_more(twin: StoredMessage, keeper: StoredMessage) -> bool:
    return archive.is_summary(keeper) or set(_NUMBER.findall(twin.content)) <= set(_NUMBER.findall(keeper.content))


def _drop_titles(writer: Writer, records: Sequence[StoredMessage]) -> None:
    """A chat's title was made from its text. An import keeps it, and nothing else, as each message's metadata."""
    for session_id, metadata in {(record.session_id, record.metadata or "{}") for record in records}:
        if session_id and json.loads(metadata).keys() == {"title"}:
            log.drop_title(writer.connection, writer.user_id, session_id, metadata)
