"""Switches a store to another embedder or chunker."""

import contextlib
from collections.abc import Callable

from sqlalchemy import select, update

from rawrag import models
from rawrag.embedding import Embedding
from rawrag.presets import Preset
from rawrag.recipe import Recipe
from rawrag.store import passages, schema, settings, users
from rawrag.store.opening import Location, open_database
from rawrag.writer import bring_up_to_date


def reindex(
    store: Location | None = None,
    *,
    preset: str | Preset | None = None,
    embedder: models.ModelName | models.Embedder | None = None,
    progress: Callable[[str, int, int], object] = lambda step, done, total: None,
) -> int:
    """Makes the passages again, user by user, and gives how many still wait for a vector.

    What is left out stays as the store has it. If it is interrupted, the store works with the new settings,
    and calling it again resumes.
    """
    with contextlib.ExitStack() as stack:
        database = open_database(store, create=False)
        stack.callback(database.release)
        old = Recipe.recorded(database) or Recipe(Preset().chunker, models.DEFAULT_EMBEDDER)
        recipe = Recipe(
            Preset.named(preset).chunker if preset else old.chunker, old.embedder_name if embedder is None else embedder
        )
        width = len(recipe.query_vector("a model that doesn't work must fail before anything changes"))
        table = schema.users
        with database.write() as connection:
            settings.put(database, connection, "recipe", recipe.label)
            # A model can change its width and keep its name.
            connection.execute(update(table).where(table.c.width != width).values(recipe=users.STALE))
            user_ids = connection.scalars(select(table.c.user_id).where(table.c.recipe != recipe.label)).all()
        for number, user_id in enumerate(user_ids, 1):
            bring_up_to_date(database, recipe, user_id)
            progress("Cutting", number, len(user_ids))
        with database.read() as connection:
            waiting = passages.count_waiting(connection, None)
        done = 0

        def advance(count: int) -> None:
            nonlocal done
            done += count
            progress("Embedding", done, sum(waiting.values()))

        Embedding(database, recipe, progress=advance).run(list(waiting))
        with database.read() as connection:
            return sum(passages.count_waiting(connection, None).values())
