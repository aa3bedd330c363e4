"""Gives stored passages their vectors and tags, outside the write lock."""

import math
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence

from rawrag.errors import RawRAGWarning
from rawrag.models.vectors import pack, unpack
from rawrag.store import log, passages, users
from rawrag.store.database import Connection, Database
from rawrag.store.passages import Waiting
from rawrag.text.chunker import ChunkInput, Passage
from rawrag.write import tagging
from rawrag.write.cutting import chunk_input
from rawrag.write.indexer import Indexer
from rawrag.write.writer import Written, bring_up_to_date

FIRST_BATCH, LARGEST_BATCH, OLD_BATCH = 16, 2048, 256
CATCH_UP_SECONDS = 0.05  # what an add spends on text that earlier calls left without a vector

Progress = Callable[[int], object]


def embed_written(database: Database, indexer: Indexer, written: Written) -> None:
    """Embeds all of what an add stored, and then a little of what was left before."""
    own = Embedding(database, indexer)
    if written.fresh is None:
        own.run([written.user_id], written.first_place)
    else:
        own.take(written.user_id, written.fresh, written.said)
        own.report()
    if not own.failure:
        Embedding(database, indexer, CATCH_UP_SECONDS).run([written.user_id])


class Embedding:
    """One run over what waits for a vector: users' words first, and the newest first."""

    def __init__(
        self, database: Database, indexer: Indexer, seconds: float | None = None, progress: Progress | None = None
    ) -> None:
        self.database, self.indexer, self.progress = database, indexer, progress
        self.deadline = math.inf if seconds is None else time.monotonic() + seconds
        self.batch = LARGEST_BATCH if seconds is None else FIRST_BATCH
        self.failed: defaultdict[str, set[Passage]] = defaultdict(set)
        self.failure = ""

    def run(self, user_ids: Sequence[str], first_place: int = 0) -> None:
        for rank in (passages.USERS_WORDS, passages.OTHERS_WORDS) if len(user_ids) > 1 else [passages.OTHERS_WORDS]:
            for user_id in user_ids:
                while self._may_go_on() and self._step(user_id, rank, first_place):
                    pass
        for user_id in user_ids if not first_place else ():
            while self._may_go_on() and self._tag_old(user_id):
                pass
        self.report()

    def take(self, user_id: str, waiting: Sequence[Waiting], said: dict[int, ChunkInput]) -> bool:
        """Embeds these passages. False if a reindex has overtaken them, and others now wait in their stead."""
        self.indexer.embedder  # noqa: B018 (a model that can't be loaded is an error, not a failed text)
        for at in range(0, len(waiting), LARGEST_BATCH):
            texts = [(each, self.indexer.chunker.text(each.spans, said)) for each in waiting[at : at + LARGEST_BATCH]]
            vectors = self._embed(user_id, texts)
            if vectors and not self._save(user_id, vectors, said):
                bring_up_to_date(self.database, self.indexer, user_id)
                return False
            if self.progress:
                self.progress(len(vectors))
            if not self._may_go_on():
                break
        return True

    def report(self) -> None:
        if self.failure:
            warnings.warn(
                f"The embedder failed ({self.failure}). The text is stored and found by keyword, "
                "and a later call, or embed_pending(), embeds what is left.",
                RawRAGWarning,
                stacklevel=6,
            )

    def _may_go_on(self) -> bool:
        return time.monotonic() < self.deadline

    def _step(self, user_id: str, lowest_rank: int, first_place: int) -> bool:
        """Embeds one batch. True if there may be more."""
        started, failed = time.monotonic(), self.failed[user_id]
        most = self.batch + len(failed)
        with self.database.read() as connection:  # if the text changes between the two reads, its vector isn't saved
            found = passages.waiting(connection, user_id, lowest_rank, first_place, most)
            if not (batch := [waiting for waiting in found if waiting.spans not in failed]):
                return False
            said = _texts(connection, user_id, batch)
        failed.update(waiting.spans for waiting in batch if any(span.place not in said for span in waiting.spans))
        overtaken = not self.take(user_id, [waiting for waiting in batch if waiting.spans not in failed], said)
        # Fill half of the time that is left, since the next texts may be longer.
        now = time.monotonic()
        self.batch = int(max(1, min(LARGEST_BATCH, (self.deadline - now) / 2 * len(batch) / (now - started + 1e-6))))
        return overtaken or len(found) == most

    def _tag_old(self, user_id: str) -> bool:
        """Tags one batch of what an earlier release embedded. True if there may be more."""
        with self.database.read() as connection:
            found = passages.untagged(connection, user_id, OLD_BATCH)
            said = _texts(connection, user_id, [waiting for waiting, _ in found])
        if found := [each for each in found if each[0].spans[0].place in said]:
            done = list(zip((waiting for waiting, _ in found), self._tags(found, said), strict=True))
            with self.database.write(durable=False) as connection:
                passages.set_tags(connection, user_id, done)
        return len(found) == OLD_BATCH

    def _tags(self, embedded: list[tuple[Waiting, bytes]], said: dict[int, ChunkInput]) -> list[bytes]:
        vectors = unpack([vector for _, vector in embedded])
        return tagging.tags(self.indexer, [waiting.spans for waiting, _ in embedded], vectors, said)

    def _embed(self, user_id: str, batch: list[tuple[Waiting, str]]) -> list[tuple[Waiting, bytes]]:
        """Halves a batch that fails, to find the texts at fault."""
        try:
            vectors = self.indexer.vectors([text for _, text in batch])
        except Exception as error:
            self.failure = type(error).__name__  # its message may quote the text
            if self._is_down():
                self.deadline = 0
            if len(batch) == 1:
                self.failed[user_id].add(batch[0][0].spans)
                return []
            halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
            return [done for half in halves if self._may_go_on() for done in self._embed(user_id, half)]
        return [(waiting, packed) for (waiting, _), packed in zip(batch, pack(vectors), strict=True)]

    def _is_down(self) -> bool:
        """Tells an embedder that refuses some texts from one that refuses all."""
        try:
            self.indexer.vectors(["hello"])
        except Exception:
            return True
        return False

    def _save(self, user_id: str, vectors: list[tuple[Waiting, bytes]], said: dict[int, ChunkInput]) -> bool:
        """False if the user's passages are another indexer's."""
        done = [(*each, tags) for each, tags in zip(vectors, self._tags(vectors, said), strict=True)]
        with self.database.write(durable=False) as connection:
            state = users.lock(connection, user_id)
            if not state or state.indexer != self.indexer.label:
                return False
            width = len(vectors[0][1])
            self.indexer.require_width(state.width, width)
            if not state.width:
                users.change(connection, user_id, width=width)
            passages.set_vectors(connection, user_id, state.sequence, done)
        return True


def _texts(connection: Connection, user_id: str, batch: Sequence[Waiting]) -> dict[int, ChunkInput]:
    places = sorted({span.place for waiting in batch for span in waiting.spans})
    return {record.place: chunk_input(record) for record in log.by_place(connection, user_id, places)}
