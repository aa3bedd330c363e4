"""Finds what an erasure matches, and erases it."""

from sqlalchemy import Connection, delete, select

from rawrag.filters import Filters
from rawrag.recipe import Recipe
from rawrag.store import schema, users
from rawrag.store.database import Database, in_groups
from rawrag.writer import Writer


def matching(connection: Connection, user_id: str, filters: Filters) -> list[int]:
    """The places of the user's messages that pass the filters."""
    table = schema.messages
    query = select(table.c.place, table.c.metadata).where(table.c.user_id == user_id, *filters.columns())
    ids = filters.message_ids
    queries = [query] if ids is None else [query.where(table.c.id.in_(group)) for group in in_groups(ids)]
    return [place for each in queries for place, stored in connection.execute(each) if filters.admits_metadata(stored)]


def forget(database: Database, user_id: str, filters: Filters, *, dry_run: bool = False) -> int:
    if dry_run:
        with database.snapshot() as connection:
            return len(matching(connection, user_id, filters))
    with database.write() as connection:
        if not (state := users.lock(connection, user_id)):
            return 0
        if places := matching(connection, user_id, filters):
            # By the user's own recipe, so that erasing works whichever embedder the store has.
            Writer(database, connection, Recipe.of(state.recipe), user_id, state, 0).erase(places)
        if filters == Filters():
            for table in (schema.threads, schema.uses):
                connection.execute(delete(table).filter_by(user_id=user_id))
    return len(places)
