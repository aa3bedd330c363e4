"""An import reads its file twice: first to check all of it, so that a broken one stores nothing, then to store it."""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from rawrag.errors import InputError
from rawrag.memory import Memory
from rawrag.messages import check_optional_id
from rawrag.transfer import files, reading
from rawrag.transfer.entries import Entry, ImportedMessage
from rawrag.transfer.merging import Merge
from rawrag.transfer.summary import Summary
from rawrag.write import races

Source = str | os.PathLike[str] | IO[bytes]
Progress = Callable[[str, int, int | None], object]

# One transaction's worth: short enough that other writers barely wait, and that an interruption loses little.
BATCH_ENTRIES, BATCH_CHARACTERS = 1000, 500_000


def _unwatched(step: str, done: int, total: int | None) -> None:
    pass


def import_file(
    memory: Memory,
    path: Source,
    *,
    user_id: str | None = None,
    include_forgotten: bool = False,
    embed: bool = True,
    progress: Progress = _unwatched,
) -> Summary:
    """Stores what is new in a file, a ZIP, an export's folder or a binary stream. Call it again to resume.

    `user_id` may be left out if the file names its users, as rawrag's own exports do.
    """
    with checked(path, user_id, progress) as file:
        return file.store(memory, include_forgotten=include_forgotten, embed=embed)


@contextlib.contextmanager
def checked(source: Source, user_id: str | None, progress: Progress) -> Iterator["CheckedFile"]:
    user_id = check_optional_id(user_id, "user_id")
    with races.begun(), contextlib.ExitStack() as stack:
        name = None
        with files.reading(str(source)):
            if isinstance(source, str | os.PathLike) and Path(source).expanduser().is_fifo():
                source = stack.enter_context(Path(source).expanduser().open("rb"))
            if not isinstance(source, str | os.PathLike):
                source, name = stack.enter_context(files.spooled(source)), "The input"
        yield CheckedFile(Path(source).expanduser(), name, user_id, progress)


class CheckedFile:
    def __init__(self, path: Path, name: str | None, user_id: str | None, progress: Progress) -> None:
        self._path, self._name, self._progress = path, name, progress
        named: Counter[str] = Counter()
        for number, entry in enumerate(reading.entries(path, Summary(), name), 1):
            named[entry.user_id] += 1
            if not number % BATCH_ENTRIES:
                progress("Checking", number, None)
        self._owners = _owners(set(named), user_id, name or str(path))
        self._total = sum(named[user] for user in self._owners)

    def store(self, memory: Memory, *, include_forgotten: bool, embed: bool) -> Summary:
        summary = Summary(users=sorted(set(self._owners.values())))
        merges = {user_id: Merge(memory, user_id, summary, include_forgotten) for user_id in summary.users}
        done = 0
        for batch in self._batches(summary):
            for user_id, entries in batch.items():
                merges[user_id].store(entries)
                done += len(entries)
            self._progress("Storing", done, self._total)
        for merge in merges.values():
            merge.finish()
        summary.skipped, summary.left_out = +summary.skipped, +summary.left_out
        if embed:
            self._embed(memory, summary.users)
        summary.waiting = _waiting(memory, summary.users)
        return summary

    def _batches(self, summary: Summary) -> Iterator[dict[str, list[Entry]]]:
        batch: dict[str, list[Entry]] = {}
        count, characters, last = 0, 0, None
        for entry in reading.entries(self._path, summary, self._name):
            if entry.user_id not in self._owners:
                summary.skipped["of other users"] += isinstance(entry, ImportedMessage)
                continue
            origin = entry.origin if isinstance(entry, ImportedMessage) else None
            # A conversation without an id is known by its messages alone, so it is looked at whole.
            if (count >= BATCH_ENTRIES or characters >= BATCH_CHARACTERS) and not (
                origin and origin.is_nameless and origin == last
            ):
                yield batch
                batch, count, characters = {}, 0, 0
            last = origin
            batch.setdefault(self._owners[entry.user_id], []).append(entry)
            count, characters = (
                count + 1,
                characters + (len(entry.message.content) if isinstance(entry, ImportedMessage) else 0),
            )
        yield batch

    def _embed(self, memory: Memory, user_ids: list[str]) -> None:
        done, total = 0, _waiting(memory, user_ids)

        def advance(count: int) -> None:
            nonlocal done
            self._progress("Embedding", done := done + count, total)

        advance(0)
        memory.embed_users(user_ids, advance)


def _owners(named: set[str], user_id: str | None, name: str) -> dict[str, str]:
    """Who gets the entries of each user that the file names. Two users' messages are never put together."""
    people = named - {reading.NOBODY}
    if len(people) > 1 and reading.NOBODY in named:
        raise InputError(f"{name} has messages of several users, and some of none. Give each a user_id.")
    if user_id is None:
        if reading.NOBODY in named:
            raise InputError(f"{name} doesn't say whose messages these are. Name the user, with --user or user_id.")
        return {user: user for user in named}
    if len(people) <= 1:
        return dict.fromkeys(named, user_id)
    if user_id not in people:
        raise InputError(
            f"{name} holds {len(people):,} users, and none is {user_id!r}. Name one of them, or no user to import all."
        )
    return {user_id: user_id}


def _waiting(memory: Memory, user_ids: list[str]) -> int:
    return sum(reader.waiting() for user_id in user_ids for reader in memory.reading_each(user_id))
