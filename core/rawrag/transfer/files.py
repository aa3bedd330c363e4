"""Finds the JSON in a file, a ZIP or an unpacked export's folder."""

import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from rawrag.errors import InputError

MAX_UNPACKED_BYTES = 16 << 30
MAX_RATIO, RATIO_FROM_BYTES = 500, 256 << 20  # chats shrink about tenfold, and only padding nears deflate's 1,032
MAX_NESTING = 3

# In order of preference. A vendor's export has other JSON beside its conversations, and users' uploads.
_WANTED = [re.compile(name, re.IGNORECASE) for name in (r"conversations.*\.json", r".*\.zip", r".*\.(nd)?jsonl?")]


def documents(path: Path, shown_as: str | None = None) -> Iterator[tuple[str, IO[bytes]]]:
    """Each JSON document with a name to show, open until the next is asked for."""
    room = _Room()
    with reading(str(path)):
        inside = (each.relative_to(path).as_posix() for each in path.rglob("*") if each.is_file())
        for each in [path / name for name in _chosen(inside, str(path))] if path.is_dir() else [path]:
            with each.open("rb") as file:
                yield from _unpacked(shown_as or str(each), file, room, MAX_NESTING)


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


def _unpacked(name: str, file: IO[bytes], room: _Room, nesting: int) -> Iterator[tuple[str, IO[bytes]]]:
    is_zip = file.read(2) == b"PK"
    file.seek(0)
    if not is_zip:
        yield name, file
        return
    if not nesting:
        raise InputError(f"{name}: the limit is {MAX_NESTING} ZIPs inside each other. Unpack it, and import that.")
    with zipfile.ZipFile(file) as archive:
        members = [archive.getinfo(member) for member in _chosen(archive.namelist(), name)]
        room.take(name, members)
        for member in members:
            inner = f"{name}/{member.filename}"
            with _opened(archive, member, inner) as content:
                yield from _unpacked(inner, content, room, nesting - 1)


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
        with spooled(content) as copy, copy.open("rb") as file:  # a ZIP is read by seeking, which is slow inside a ZIP
            yield file


@contextmanager
def spooled(stream: IO[bytes]) -> Iterator[Path]:
    """A private copy of what can be read only once."""
    with tempfile.TemporaryDirectory(prefix="rawrag-") as folder:
        with (path := Path(folder, "input")).open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        yield path


def _chosen(names: Iterable[str], container: str) -> list[str]:
    visible = sorted(name for name in set(names) if not PurePosixPath(name).name.startswith("."))
    for pattern in _WANTED:
        if chosen := [name for name in visible if pattern.fullmatch(PurePosixPath(name).name)]:
            return chosen
    raise InputError(f"{container} holds no conversations.json, and no other JSON file. Is it a chat export?")
