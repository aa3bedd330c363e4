"""Finds what an erasure matches, and erases it."""

from rawrag.store import passages, scrubbing, settings, threads, users, uses
from rawrag.store.database import Database
from rawrag.store.filters import Filters, matching
from rawrag.write.indexer import Indexer
from rawrag.write.writer import Writer


def forget(database: Database, user_id: str, filters: Filters, *, dry_run: bool = False, scrub: bool = True) -> int:
    """With `scrub`, the caller settles the scrub next, and whoever comes first does it if the caller dies."""
    if dry_run:
        with database.snapshot() as connection:
            return len(matching(connection, user_id, filters))
    with database.write() as connection:
        if not (state := users.lock(connection, user_id)):
            return 0
        if places := matching(connection, user_id, filters):
            # By the user's own indexer, so that erasing works whichever embedder the store has.
            indexer = Indexer.of(state.indexer or settings.get(connection, settings.INDEXER) or "")
            writer = Writer(database, connection, indexer, user_id, state, 0)
            if state.indexer == users.STALE:
                passages.drop(connection, user_id)
            writer.erase(places)
            scrubbing.owe(database, connection, soon=scrub)
        threads.drop_empty(connection, user_id)
        if filters == Filters():
            uses.drop(connection, user_id)
            users.change(connection, user_id, regrets=0)
    return len(places)
