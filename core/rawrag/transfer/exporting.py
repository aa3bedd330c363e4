"""Writes all that a store holds, but for what can be made again, as JSON Lines."""

import heapq
import json
import os
import re
from collections.abc import Generator, Iterator
from typing import Any

from rawrag.errors import InputError
from rawrag.memory import Memory
from rawrag.messages import check_optional_id
from rawrag.store import archive
from rawrag.store.log import StoredMessage, moment
from rawrag.store.migrations import current_format
from rawrag.store.reader import Reader
from rawrag.store.tombstones import Tombstone
from rawrag.transfer.entries import PINS

# JSON allows these raw, but a terminal obeys them, a line reader splits at them, or UTF-8 can't hold them.
_ESCAPED = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def export_lines(memory: Memory, *, user_id: str | None = None) -> Generator[str, None, None]:
    """The store at one moment, user by user, and each user's messages in order of arrival. Each line has its end.

    Args:
        memory: The store to export.
        user_id: Only this user. Default: all.
    """
    check_optional_id(user_id, "user_id")
    memory.flush_uses()
    yield json_line({"rawrag_export": current_format()})
    for stored in memory.reading_each(user_id):
        owner = {"user_id": stored.user_id}
        windows = _Windows(stored)
        yield from map(json_line, _in_order(stored, windows))
        yield from (json_line(owner | {"erased": id}) for id in stored.format_1_ids())
        yield from (json_line(owner | {"window": window}) for window in windows)
        if regrets := stored.regrets():
            yield json_line(owner | {"regrets": regrets})
    yield json_line({"end_of_export": True})


def export_file(memory: Memory, path: str | os.PathLike[str], *, user_id: str | None = None) -> None:
    """Writes a new file that only its owner can read. It never overwrites one, nor leaves half of one.

    Args:
        memory: The store to export.
        path: The file to make.
        user_id: Only this user. Default: all.
    """
    try:
        descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
        try:
            with open(descriptor, "w", encoding="utf-8") as file:
                file.writelines(export_lines(memory, user_id=user_id))
        except BaseException:
            os.unlink(path)
            raise
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}. Choose another path.") from None


def json_line(value: object) -> str:
    return _ESCAPED.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False)) + "\n"


def _in_order(stored: Reader, windows: "_Windows") -> Iterator[dict[str, Any]]:
    """Messages and tombstones, each after the one that it follows."""
    tombstones, ids = stored.tombstones(), {0: ""}
    gone = ((each, _tombstone(stored.user_id, each)) for each in tombstones)
    for row, fields in heapq.merge(_messages(stored), gone, key=lambda pair: pair[0].place):
        ids[row.place] = row.id
        if isinstance(row, StoredMessage):
            windows.note(row)
        flags = {"interim": bool(row.interim), "former": row.former and row.former.hex()}
        follows = {} if row.parent not in ids else {"follows": ids[row.parent or 0]}
        yield fields | follows | {key: value for key, value in flags.items() if value}


def _tombstone(user_id: str, row: Tombstone) -> dict[str, Any]:
    known = {"session_id": row.session_id or None, "agent_id": row.agent_id or None, "date_check": row.date_check}
    return {"user_id": user_id, "erased": row.id, "kind": row.role} | {k: v for k, v in known.items() if v is not None}


def _messages(stored: Reader) -> Iterator[tuple[StoredMessage | Tombstone, dict[str, Any]]]:
    for page in stored.pages():
        uses = stored.uses([record.place for record in page])
        keepers = {each.place: each.id for each in stored.by_place([abs(record.folded_into or 0) for record in page])}
        for record in page:
            keeper, (times, last_used_at) = keepers.get(abs(record.folded_into or 0)), uses.get(record.place, (0, None))
            bookkeeping = {
                "dated_by_store": record.utc_offset is None,
                "pin": PINS.get(record.pin),
                "archived_at": _date(record.archived_at),
                "folded_into" if archive.is_folded(record) else "superseded_by": keeper,
                "retired": record.folded_into == archive.RETIRED,
                "uses": times,
                "last_used_at": _date(last_used_at),
                "abandoned": bool(record.abandoned),
                "edited": bool(record.edited),
            }
            fields = {"id": record.id, "content": record.content, **record.details()}
            fields["created_at"] = fields["created_at"].isoformat()
            yield record, fields | {key: value for key, value in bookkeeping.items() if value}


class _Windows:
    """By ids, since places are another store's own. They are noted as the messages pass, in order of arrival."""

    def __init__(self, stored: Reader) -> None:
        self._marks = {session_id: stored.mark(session_id) for session_id in stored.marked_sessions()}
        self._kept: dict[int, str | None] = dict.fromkeys(at for mark in self._marks.values() for at in mark.kept)
        self._after: dict[str, str] = {}

    def note(self, record: StoredMessage) -> None:
        if (mark := self._marks.get(record.session_id)) and record.place <= mark.after:
            self._after[record.session_id] = record.id
        if record.place in self._kept:
            self._kept[record.place] = record.id

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for session_id, mark in self._marks.items():
            kept = list(filter(None, map(self._kept.get, mark.kept)))
            yield {"session_id": session_id or None, "after": self._after.get(session_id), "kept": kept}


def _date(instant: int | None) -> str | None:
    return None if instant is None else moment(instant).isoformat()
