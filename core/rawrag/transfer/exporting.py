"""Writes all that a store holds, but for what can be made again, as JSON Lines."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from rawrag.errors import InputError
from rawrag.memory import Memory
from rawrag.messages import check_optional_id
from rawrag.store import archive, log, schema, threads
from rawrag.store.log import Record, moment
from rawrag.store.schema import erased, messages, users, uses
from rawrag.transfer.entries import PINS

# JSON allows these raw, but a terminal obeys them, a line reader splits at them, or UTF-8 can't hold them.
_ESCAPED = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_keepers, _keeper_place = messages.alias(), func.abs(messages.c.folded_into)
_PAGE = (
    select(messages, _keepers.c.id, uses.c.times, uses.c.last_used_at)
    .select_from(messages)
    .outerjoin(_keepers, (_keepers.c.user_id == messages.c.user_id) & (_keepers.c.place == _keeper_place))
    .outerjoin(uses, (uses.c.user_id == messages.c.user_id) & (uses.c.place == messages.c.place))
    .where(messages.c.user_id == bindparam("user"), messages.c.place > bindparam("after"))
    .order_by(messages.c.place)
    .limit(500)
)


def export_lines(memory: Memory, *, user_id: str | None = None) -> Iterator[str]:
    """The store at one moment, user by user, and each user's messages in order of arrival. Each line has its end."""
    chosen = select(users.c.user_id, users.c.regrets)
    if check_optional_id(user_id, "user_id"):
        chosen = chosen.filter_by(user_id=user_id)
    memory.flush_uses()
    with memory.database.snapshot() as connection:
        for user, regrets in sorted(map(tuple, connection.execute(chosen))):
            yield from map(json_line, _messages(connection, user))
            for id in sorted(connection.scalars(select(erased.c.id).filter_by(user_id=user))):
                yield json_line({"user_id": user, "erased": id})
            yield from (json_line({"user_id": user, "window": window}) for window in _windows(connection, user))
            if regrets:
                yield json_line({"user_id": user, "regrets": regrets})


def export_file(memory: Memory, path: str | os.PathLike[str], *, user_id: str | None = None) -> None:
    """Writes a new file that only its owner can read. It never overwrites one, nor leaves half of one."""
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


def _messages(connection: Connection, user_id: str) -> Iterator[dict[str, Any]]:
    after = 0
    while rows := connection.execute(_PAGE, {"user": user_id, "after": after}).all():
        for *columns, keeper, times, last_used_at in rows:
            record = Record._make(columns)
            after = record.place
            upkeep = {
                "dated_by_store": record.utc_offset is None,
                "pin": PINS.get(record.pin),
                "archived_at": _date(record.archived_at),
                "folded_into" if archive.is_folded(record) else "superseded_by": keeper,
                "retired": record.folded_into == archive.RETIRED,
                "uses": times,
                "last_used_at": _date(last_used_at),
            }
            fields = {"id": record.id, "content": record.content, **record.details()}
            fields["created_at"] = fields["created_at"].isoformat()
            yield fields | {key: value for key, value in upkeep.items() if value}


def _windows(connection: Connection, user_id: str) -> Iterator[dict[str, Any]]:
    """By ids, since places are another store's own."""
    for session_id in sorted(connection.scalars(select(schema.threads.c.session_id).filter_by(user_id=user_id))):
        mark = threads.mark(connection, user_id, session_id)
        ids = {record.place: record.id for record in log.by_place(connection, user_id, mark.kept)}
        in_session = select(messages.c.id).filter_by(user_id=user_id, session_id=session_id)
        last = in_session.where(messages.c.place <= mark.after).order_by(messages.c.place.desc()).limit(1)
        kept = [ids[place] for place in mark.kept if place in ids]
        yield {"session_id": session_id, "after": connection.scalar(last), "kept": kept}


def _date(instant: int | None) -> str | None:
    return None if instant is None else moment(instant).isoformat()
