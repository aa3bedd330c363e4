"""Gives stored passages their vectors, outside the write lock."""

import math
import time
import warnings
from collections.abc import Callable, Sequence

import numpy as np

from rawrag.chunker import Passage, Said, Windows
from rawrag.errors import RawRAGWarning
from rawrag.recipe import Recipe
from rawrag.store import log, passages, users
from rawrag.store.database import Database
from rawrag.store.passages import Waiting
from rawrag.writer import as_said, writing

FIRST_BATCH, LARGEST_BATCH = 16, 2048
MOST_FAILURES = 32  # past this many, the embedder is down, and not just refusing a few texts

Progress = Callable[[int], object]


class Embedding:
    """One run over what waits for a vector: users' words first, and the newest first."""

    def __init__(
        self, database: Database, recipe: Recipe, seconds: float | None = None, progress: Progress | None = None
    ) -> None:
        self.database, self.recipe, self.progress = database, recipe, progress
        self.deadline = math.inf if seconds is None else time.monotonic() + seconds
        self.batch = LARGEST_BATCH if seconds is None else FIRST_BATCH
        self.failed: set[tuple[str, Passage]] = set()
        self.failure = ""

    def run(self, user_ids: Sequence[str], first_place: int = 0) -> None:
        for ranks in ([passages.USERS_WORDS], [passages.OTHERS_WORDS]) if len(user_ids) > 1 else [_ALL]:
            for user_id in user_ids:
                while self._may_go_on() and self._step(user_id, ranks, first_place):
                    pass
        if self.failed:
            warnings.warn(
                f"The embedder failed ({self.failure}). The text is stored and found by keyword, "
                "and a later call, or embed_pending(), embeds what is left.",
                RawRAGWarning,
                stacklevel=4,
            )

    def _may_go_on(self) -> bool:
        return time.monotonic() < self.deadline and len(self.failed) < MOST_FAILURES

    def _step(self, user_id: str, ranks: Sequence[int], first_place: int) -> bool:
        """Embeds one batch. True if there may be more."""
        started, most = time.monotonic(), self.batch + len(self.failed)
        with self.database.snapshot() as connection:
            found = passages.waiting(connection, user_id, ranks, first_place, most)
            batch = [waiting for waiting in found if (user_id, waiting.spans) not in self.failed]
            places = sorted({span.place for waiting in batch for span in waiting.spans})
            said = {record.place: as_said(record) for record in log.by_place(connection, user_id, places)}
        if not batch:
            return False
        self.recipe.embedder  # noqa: B018 (a model that can't be loaded is an error, not a failed text)
        vectors = self._embed(user_id, [(waiting, self._text(waiting.spans, said)) for waiting in batch])
        if vectors and not self._save(user_id, vectors):
            with writing(self.database, self.recipe, user_id):
                return True  # their passages are now cut by this recipe
        if self.progress:
            self.progress(len(vectors))
        # Fill half of the time that is left, since the next texts may be longer.
        now = time.monotonic()
        self.batch = int(max(1, min(LARGEST_BATCH, (self.deadline - now) / 2 * len(batch) / (now - started + 1e-6))))
        return len(found) == most

    def _embed(self, user_id: str, batch: list[tuple[Waiting, str]]) -> list[tuple[Waiting, bytes]]:
        """Halves a batch that fails, to find the texts at fault."""
        try:
            vectors = self.recipe.vectors([text for _, text in batch])
        except Exception as error:
            self.failure = type(error).__name__  # its message may quote the text
            if len(batch) == 1:
                self.failed.add((user_id, batch[0][0].spans))
                return []
            halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
            return [done for half in halves if self._may_go_on() for done in self._embed(user_id, half)]
        # Only the direction matters, so the scale isn't kept.
        packed = np.rint(vectors * (127 / np.abs(vectors).max(axis=1, keepdims=True).clip(1e-20))).astype(np.int8)
        return [(waiting, vector.tobytes()) for (waiting, _), vector in zip(batch, packed, strict=True)]

    def _save(self, user_id: str, vectors: list[tuple[Waiting, bytes]]) -> bool:
        """False if the user's passages are another recipe's."""
        with self.database.write(durable=False) as connection:
            state = users.lock(connection, user_id)
            if not state or state.recipe != self.recipe.label:
                return False
            width = len(vectors[0][1])
            self.recipe.require_width(state.width, width)
            if not state.width:
                users.change(connection, user_id, width=width)
            passages.set_vectors(connection, user_id, state.sequence, vectors)
        return True

    def _text(self, passage: Passage, said: dict[int, Said]) -> str:
        return embedded_text(passage, said, labelled=isinstance(self.recipe.chunker, Windows))


_ALL = [passages.USERS_WORDS, passages.OTHERS_WORDS]


def embedded_text(passage: Passage, said: dict[int, Said], *, labelled: bool) -> str:
    """What the models read of a passage: its text, after the speaker's name if there is one."""
    lines = []
    for place, start, stop in passage:
        message = said[place]
        speaker = message.name or (labelled and message.role)
        lines.append(f"{speaker}: {message.text[start:stop]}" if speaker else message.text[start:stop])
    return "\n".join(lines)
