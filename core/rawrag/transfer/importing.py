"""An import reads its file twice: first to check all of it, so that a broken one stores nothing, then to store it."""

import contextlib
import json
import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from pydantic_core import to_jsonable_python

from rawrag.memory import Memory
from rawrag.messages import check_optional_id
from rawrag.text.digests import digest
from rawrag.transfer import files
from rawrag.transfer.entries import Entry, ImportedMessage
from rawrag.transfer.merging import Merge
from rawrag.transfer.owners import Owner, UserFrom, users_of
from rawrag.transfer.reading import Source
from rawrag.transfer.summary import Summary
from rawrag.write import races

File = str | os.PathLike[str] | IO[bytes]
Progress = Callable[[str, int, int | None], object]

# One transaction's worth: short enough that other writers barely wait, and that an interruption loses little.
BATCH_ENTRIES, BATCH_CHARACTERS = 1000, 500_000


def _unwatched(step: str, done: int, total: int | None) -> None:
    pass


def import_file(
    memory: Memory,
    path: File,
    *,
    user_id: str | None = None,
    user_from: UserFrom | None = None,
    day_first: bool | None = None,
    include_forgotten: bool = False,
    embed: bool = True,
    progress: Progress = _unwatched,
) -> Summary:
    """Stores what is new in a file. Call it again to resume.

    Args:
        memory: Where to store it.
        path: A JSON, JSON Lines or CSV file, a ZIP, an export's folder, or a binary stream.
        user_id: Whose messages they are. If the file has several users, only this one's are stored.
        user_from: Where each item names its user: a path such as "namespace.1", or a function of the item.
            An item for which it gives None is skipped.
        day_first: Whether a spreadsheet's 01/02/2024 is in February. By default such a date is an error.
        include_forgotten: Whether to bring back what was erased from this store.
        embed: With False, vectors are left to `embed_pending`, and the text is found by keyword until then.
        progress: Called with a step's name, how much of it is done, and its total if that is known.
    """
    with checked(path, user_id, progress, user_from, day_first) as file:
        return file.store(memory, include_forgotten=include_forgotten, embed=embed)


def import_items(memory: Memory, items: Iterable[Any], **options: Any) -> Summary:
    """Stores what is new among items that a file could hold, such as mem0's results.

    Args:
        memory: Where to store them.
        items: Dicts, each a message, a conversation, a thread or a fact. They are read once, one at a time.
        options: As for `import_file`.
    """
    with races.begun(), tempfile.TemporaryFile() as file:
        for item in [items] if isinstance(items, Mapping) else items:
            file.write(json.dumps([item], default=_plain).encode() + b"\n")
        file.seek(0)
        return import_file(memory, file, **options)


def _plain(value: object) -> object:
    return to_jsonable_python(value, serialize_unknown=True, bytes_mode="base64")


@contextlib.contextmanager
def checked(
    file: File, user_id: str | None, progress: Progress, user_from: UserFrom | None, day_first: bool | None
) -> Iterator["CheckedFile"]:
    user_id = check_optional_id(user_id, "user_id")
    with races.begun(), contextlib.ExitStack() as stack:
        source = Path(file).expanduser() if isinstance(file, str | os.PathLike) else file
        name = str(source) if isinstance(source, Path) else "The input"
        with files.reading(name):
            if isinstance(source, Path) and source.is_fifo():
                source = stack.enter_context(source.open("rb"))
            if not isinstance(source, Path):
                source = stack.enter_context(files.spooled(source))
        yield CheckedFile(Source(source, name, user_from, day_first), user_id, progress)


class CheckedFile:
    def __init__(self, source: Source, user_id: str | None, progress: Progress) -> None:
        self._source, self._progress = source, progress
        self._copies: defaultdict[int, list[tuple[str | None, str]]] = defaultdict(list)
        named: Counter[Owner] = Counter()
        for number, entry in enumerate((entry for item in source.items(Summary()) for entry in item), 1):
            named[entry.owner] += 1
            if isinstance(entry, ImportedMessage) and entry.once:
                self._copies[digest(entry.message.content)].append((entry.id, entry.message.session_id or ""))
            if not number % BATCH_ENTRIES:
                progress("Checking", number, None)
        self._users = users_of(named, user_id, source.name)
        self._total = sum(named[owner] for owner in self._users)

    def store(self, memory: Memory, *, include_forgotten: bool, embed: bool) -> Summary:
        summary = Summary(users=sorted(set(self._users.values())))
        merges = {each: Merge(memory, each, summary, self._copies, include_forgotten) for each in summary.users}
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
        """A conversation is never split: what is known of one of its messages says something of the others."""
        batch: dict[str, list[Entry]] = {}
        count = characters = 0
        for item in self._source.items(summary):
            if count >= BATCH_ENTRIES or characters >= BATCH_CHARACTERS:
                yield batch
                batch, count, characters = {}, 0, 0
            for entry in item:
                if entry.owner not in self._users:
                    summary.skipped["of other users"] += isinstance(entry, ImportedMessage)
                    continue
                batch.setdefault(self._users[entry.owner], []).append(entry)
                count += 1
                characters += len(entry.message.content) if isinstance(entry, ImportedMessage) else 0
        yield batch

    def _embed(self, memory: Memory, user_ids: list[str]) -> None:
        done, total = 0, _waiting(memory, user_ids)

        def advance(count: int) -> None:
            nonlocal done
            self._progress("Embedding", done := done + count, total)

        advance(0)
        memory.embed_users(user_ids, advance)


def _waiting(memory: Memory, user_ids: list[str]) -> int:
    return sum(reader.waiting() for user_id in user_ids for reader in memory.reading_each(user_id))
