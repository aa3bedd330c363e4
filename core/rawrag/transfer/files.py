"""Finds the documents in a file, a ZIP or an unpacked export's folder."""

import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from rawrag.errors import InputError

MAX_UNPACKED_BYTES = 16 << 30
MAX_RATIO, RATIO_FROM_BYTES = 500, 256 << 20  # chats shrink about tenfold, and only padding nears deflate's 1,032
MAX_NESTING = 3

READABLE = (
    "rawrag reads the exports of ChatGPT, Claude, mem0 and rawrag; LangChain's messages; LangGraph's threads and store "
    "items; LlamaIndex's SimpleChatStore; OpenAI's Responses and Agents SDK items; and messages with a role and "
    "content, as JSON, JSON Lines or CSV with those headings."
)

# In order of preference. A vendor's export has other files and ZIPs beside its conversations, and users' uploads.
_CHATS = re.compile(r"conversations.*\.(json|zip)", re.IGNORECASE)
_ZIPS = re.compile(r"(?!(light_metadata|projects|memories|design_chats|feedback|frames)-\d+\.).*\.zip", re.IGNORECASE)
_WANTED = [_CHATS, _ZIPS, *(re.compile(name, re.IGNORECASE) for name in (r".*\.(nd)?jsonl?", r".*\.[ct]sv"))]

Documents = Iterator[tuple[str, IO[bytes]]]


def documents(source: Path | IO[bytes], shown_as: str | None = None) -> Documents:
    """Each with a name to show, and open until the next is asked for."""
    name = shown_as or str(source)
    with reading(name):
        found = _documents(source, name, _Room())
        if not (first := next(found, None)):
            raise InputError(f"{name} holds no conversations.json, and no other JSON or CSV file. {READABLE}")
        yield first
        yield from found


def _documents(source: Path | IO[bytes], name: str, room: "_Room") -> Documents:
    if not isinstance(source, Path):
        with open(source.fileno(), "rb", closefd=False) as file:  # the copy outlasts each reading of it
            file.seek(0)
            yield from _unpacked(name, file, room, MAX_NESTING, _WANTED)
        return
    inside = (each.relative_to(source).as_posix() for each in source.rglob("*") if each.is_file())
    for path in [source / each for each in _chosen(inside, _WANTED)] if source.is_dir() else [source]:
        with path.open("rb") as file:
            yield from _unpacked(str(path), file, room, MAX_NESTING, _WANTED if path == source else _within(path.name))


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError):
        raise InputError(f"{name} is a damaged or incomplete ZIP. Download or copy it again.") from None
    except OSError as error:
        raise InputError(f"Can't read {name}: {error.strerror or 'it is damaged'}. Check the path.") from None


class _Room:
    """What may still be unpacked. `zipfile` never gives more than a member's stated size."""

    def __init__(self) -> None:
        self.unpacked = 0

    def take(self, name: str, members: list[zipfile.ZipInfo]) -> None:
        size = sum(member.file_size for member in members)
        self.unpacked += size
        padded = self.unpacked > RATIO_FROM_BYTES and size > MAX_RATIO * sum(member.compress_size for member in members)
        if padded or self.unpacked > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{name} would unpack to {self.unpacked:,} bytes. The limit is {MAX_UNPACKED_BYTES >> 30} GiB, and "
                f"{MAX_RATIO} times its packed size. If you trust it, unpack it yourself and import the folder."
            )


def _unpacked(name: str, file: IO[bytes], room: _Room, nesting: int, wanted: Sequence[re.Pattern[str]]) -> Documents:
    is_zip = file.read(3) in (b"PK\3", b"PK\5")
    file.seek(0)
    if not is_zip:
        yield name, file
        return
    if not nesting:
        raise InputError(f"{name}: the limit is {MAX_NESTING} ZIPs inside each other. Unpack it, and import that.")
    with zipfile.ZipFile(file) as archive:
        members = [archive.getinfo(member) for member in _chosen(archive.namelist(), wanted)]
        room.take(name, members)
        for member in members:
            inner = f"{name}/{member.filename}"
            with _opened(archive, member, inner) as content:
                yield from _unpacked(inner, content, room, nesting - 1, _within(member.filename))


@contextmanager
def _opened(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> Iterator[IO[bytes]]:
    try:
        content = archive.open(member)
    except RuntimeError:
        raise InputError(f"{name} is encrypted, or packed in a rare way. Unpack it, and import the folder.") from None
    with content:
        if not member.filename.lower().endswith(".zip"):
            yield content
            return
        with spooled(content) as copy:  # a ZIP is read by seeking, which is slow inside a ZIP
            yield copy


@contextmanager
def spooled(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """A copy of what can be read only once. It has no name, so it goes with the process, however that ends."""
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def _within(name: str) -> Sequence[re.Pattern[str]]:
    """One part of a vendor's export may hold only uploads."""
    return [_CHATS] if _CHATS.fullmatch(PurePosixPath(name).name) else _WANTED


def _chosen(names: Iterable[str], wanted: Sequence[re.Pattern[str]]) -> list[str]:
    visible = sorted(name for name in set(names) if not PurePosixPath(name).name.startswith("."))
    matching = ([name for name in visible if pattern.fullmatch(PurePosixPath(name).name)] for pattern in wanted)
    return next(filter(None, matching), [])
