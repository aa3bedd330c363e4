"""Switches a store to another embedder or chunker."""

import contextlib
from collections.abc import Callable

from rawrag import models
from rawrag.presets import Preset
from rawrag.store import passages, settings, users
from rawrag.store.opening import Location, open_database
from rawrag.write.embedding import Embedding
from rawrag.write.indexer import Indexer
from rawrag.write.writer import bring_up_to_date


def reindex(
    store: Location | None = None,
    *,
    preset: str | Preset | None = None,
    embedder: models.ModelName | models.Embedder | None = None,
    progress: Callable[[str, int, int], object] = lambda step, done, total: None,
) -> int:
    """Makes the passages again, user by user, and gives how many still wait for a vector.

    If it is interrupted, the store works with the new settings, and calling it again resumes.

    Args:
        store: A file path or a postgresql:// URL. Default: $RAWRAG_STORE.
        preset: Whose chunker to use. Default: the store's own.
        embedder: As for `Memory`. Default: the store's own.
        progress: Is called with the name of a step, how much of it is done, and its total.
    """
    with contextlib.ExitStack() as stack:
        database = open_database(store, create=False)
        stack.callback(database.release)
        old = Indexer.recorded(database) or Indexer(Preset().chunker, models.DEFAULT_EMBEDDER)
        indexer = Indexer(
            Preset.named(preset).chunker if preset else old.chunker, old.embedder_name if embedder is None else embedder
        )
        width = len(indexer.query_vector("a model that doesn't work must fail before anything changes"))
        with database.write() as connection:
            settings.put(database, connection, settings.INDEXER, indexer.label)
            user_ids = users.outdated(connection, indexer.label, width)
        for number, user_id in enumerate(user_ids, 1):
            bring_up_to_date(database, indexer, user_id)
            progress("Cutting", number, len(user_ids))
        with database.read() as connection:
            waiting, everyone = passages.count_waiting(connection, None), users.listed(connection)
        done = 0

        def advance(count: int) -> None:
            nonlocal done
            done += count
            progress("Embedding", done, sum(waiting.values()))

        Embedding(database, indexer, progress=advance).run(everyone)  # format 1 left passages without tags
        with database.read() as connection:
            return sum(passages.count_waiting(connection, None).values())
