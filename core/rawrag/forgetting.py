"""Finds what an erasure matches, and erases it."""

from sqlalchemy import Connection, delete, exists, select

from rawrag.filters import Filters
from rawrag.recipe import Recipe
from rawrag.store import passages, schema, scrubbing, settings, users
from rawrag.store.database import Database, in_groups
from rawrag.writer import Writer


def matching(connection: Connection, user_id: str, filters: Filters) -> list[int]:
    """The places of the user's messages that pass the filters."""
    table = schema.messages
    query = select(table.c.place, table.c.metadata).where(table.c.user_id == user_id, *filters.columns())
    ids = filters.message_ids
    queries = [query] if ids is None else [query.where(table.c.id.in_(group)) for group in in_groups(ids)]
    return [place for each in queries for place, stored in connection.execute(each) if filters.admits_metadata(stored)]


def forget(database: Database, user_id: str, filters: Filters, *, dry_run: bool = False, scrub: bool = True) -> int:
    """With `scrub`, the caller settles the scrub next, and whoever comes first does it if the caller dies."""
    if dry_run:
        with database.snapshot() as connection:
            return len(matching(connection, user_id, filters))
    with database.write() as connection:
        if not (state := users.lock(connection, user_id)):
            return 0
        if places := matching(connection, user_id, filters):
            # By the user's own recipe, so that erasing works whichever embedder the store has.
            recipe = Recipe.of(state.recipe or settings.get(connection, "recipe") or "")
            writer = Writer(database, connection, recipe, user_id, state, 0)
            if state.recipe == users.STALE:
                passages.drop(connection, user_id)
            writer.erase(places)
            scrubbing.owe(database, connection, soon=scrub)
        _drop_empty_threads(connection, user_id)
        if filters == Filters():
            connection.execute(delete(schema.uses).filter_by(user_id=user_id))
            users.change(connection, user_id, regrets=0)
    return len(places)


def _drop_empty_threads(connection: Connection, user_id: str) -> None:
    threads, messages = schema.threads, schema.messages
    has_messages = exists().where(messages.c.user_id == user_id, messages.c.session_id == threads.c.session_id)
    connection.execute(delete(threads).where(threads.c.user_id == user_id, ~has_messages))
