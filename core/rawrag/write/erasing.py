"""Finds what an erasure matches, and erases it."""

import json
import re
from collections.abc import Iterator, Sequence

import regex

from rawrag.messages import kind_of
from rawrag.store import archive, erasures, log, passages, scrubbing, settings, threads, users, uses
from rawrag.store.database import Database
from rawrag.store.filters import Filters, matching
from rawrag.store.log import StoredMessage
from rawrag.store.reader import Reader
from rawrag.write.indexer import Indexer
from rawrag.write.writer import Writer

_WORD = re.compile(r"\d+|[^\W\d]+")
_NUMBER_OR_NAME = regex.compile(r"\d+|(?<=[\w,] )\p{Lu}\p{Ll}++(?!['’])")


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
                erase(writer, writer.by_place(places), scrub=scrub)
            else:  # a twin that the filters don't match was said elsewhere, and stays
                _drop_titles(writer, writer.erase(places))
                scrubbing.owe(database, connection, soon=scrub)
        threads.drop_empty(connection, user_id)
        if filters == Filters():
            uses.drop(connection, user_id)
            users.change(connection, user_id, regrets=0)
        erasures.note(connection, user_id, state, filters)
    return len(places)


def erase(
    writer: Writer,
    records: Sequence[StoredMessage],
    edits: Sequence[tuple[StoredMessage, str]] = (),
    *,
    scrub: bool = True,
) -> None:
    """Erases messages, and gives others new texts. What consolidation had put behind the old texts goes too."""
    changed = [*records, *(record for record, _ in edits)]
    doomed = [record.place for record in (*records, *twins(writer, changed))]
    writer.replace([(record, record.with_content(text)) for record, text in edits])
    _drop_titles(writer, [*changed, *writer.erase(doomed)])
    scrubbing.owe(writer.database, writer.connection, soon=scrub)


def twins(reader: Reader, keepers: Sequence[StoredMessage]) -> list[StoredMessage]:
    """The archived messages that say only what these say. A ticket with its own number or name is no twin."""
    found: dict[int, StoredMessage] = {}
    named = {keeper.place for keeper in keepers}
    while keepers:
        by_place = {keeper.place: keeper for keeper in keepers}
        behind = [each for each in reader.standing_behind(list(by_place)) if each.place not in found]
        keepers = list(_mere_repeats(behind, by_place))
        found |= {each.place: each for each in keepers}
    return [record for place, record in found.items() if place not in named]


def _mere_repeats(behind: Sequence[StoredMessage], keepers: dict[int, StoredMessage]) -> Iterator[StoredMessage]:
    """Exchanges fold whole, so a question that stays keeps its replies."""
    question_stays: dict[str, bool] = {}  # by session
    for each in sorted(behind, key=lambda each: each.place):
        says_more = _says_more(each, keepers[each.folded_into or 0])
        if kind_of(each.role) == "user":
            question_stays[each.session_id] = says_more
        if not says_more and not question_stays.get(each.session_id):
            yield each


def _says_more(twin: StoredMessage, keeper: StoredMessage) -> bool:
    if archive.is_summary(keeper):
        return False
    own = set(_NUMBER_OR_NAME.findall(twin.content)) - set(_WORD.findall(keeper.content))
    return bool(own) or (kind_of(twin.role) == "user" and twin.name != keeper.name)


def _drop_titles(writer: Writer, records: Sequence[StoredMessage]) -> None:
    """A chat's title was made from its text. An import keeps it, and nothing else, as each message's metadata."""
    for session_id, metadata in {(record.session_id, record.metadata or "{}") for record in records}:
        if session_id and json.loads(metadata).keys() == {"title"}:
            log.drop_title(writer.connection, writer.user_id, session_id, metadata)
