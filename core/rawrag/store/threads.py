"""A session's rows as the drop-ins read them, and the mark at which its window begins."""

import json
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, exists, select, tuple_

from rawrag.store.database import Database
from rawrag.store.log import StoredMessage
from rawrag.store.schema import erased, messages, threads

LONGEST_EXCHANGE = 64  # in messages


class Mark(NamedTuple):
    """The window is the `kept` places, in that order, and then all that came after the place `after`."""

    after: int = 0
    kept: tuple[int, ...] = ()


_OF_USER = messages.c.user_id == bindparam("user")
_IN_SESSION = select(messages).where(_OF_USER, messages.c.session_id == bindparam("session"))
_NEWEST_FIRST = messages.c.created_at.desc(), messages.c.place.desc()
_SINCE = _IN_SESSION.where(messages.c.place + 0 > bindparam("after")).order_by(*_NEWEST_FIRST)  # + 0: by the session
_LAST = _SINCE.limit(bindparam("most"))
_MARK = select(threads.c.state).where(
    threads.c.user_id == bindparam("user"), threads.c.session_id == bindparam("session")
)


def mark(connection: Connection, user_id: str, session_id: str) -> Mark:
    state = connection.scalar(_MARK, {"user": user_id, "session": session_id})
    after, kept = json.loads(state) if state else Mark()
    return Mark(after, tuple(kept))


def set_mark(database: Database, connection: Connection, user_id: str, session_id: str, new: Mark) -> None:
    state = {"state": json.dumps(new)}
    upsert = database.insert(threads).on_conflict_do_update(index_elements=["user_id", "session_id"], set_=state)
    connection.execute(upsert, {"user_id": user_id, "session_id": session_id} | state)


def last_rows(
    connection: Connection, user_id: str, session_id: str, most: int | None = LONGEST_EXCHANGE, after: int = 0
) -> list[StoredMessage]:
    """In time order."""
    wanted = {"user": user_id, "session": session_id, "after": after, "most": most}
    return list(map(StoredMessage._make, reversed(connection.execute(_SINCE if most is None else _LAST, wanted).all())))


def around(connection: Connection, record: StoredMessage) -> tuple[list[StoredMessage], list[StoredMessage]]:
    """The rows before a message in its session, and those after it, the nearest first."""
    order, here = tuple_(messages.c.created_at, messages.c.place), (record.created_at, record.place)
    wanted = {"user": record.user_id, "session": record.session_id}
    before = _IN_SESSION.where(order < here).order_by(*_NEWEST_FIRST).limit(LONGEST_EXCHANGE)
    after = _IN_SESSION.where(order > here).order_by(messages.c.created_at, messages.c.place).limit(LONGEST_EXCHANGE)
    earlier, later = (list(map(StoredMessage._make, connection.execute(query, wanted))) for query in (before, after))
    return earlier, later


def erased_with_prefix(connection: Connection, user_id: str, prefix: str) -> list[str]:
    begins = erased.c.id.startswith(prefix, autoescape=True)
    found = connection.scalars(select(erased.c.id).where(erased.c.user_id == user_id, begins))
    return [id for id in found if id.startswith(prefix)]  # SQLite's LIKE ignores case


def drop_empty(connection: Connection, user_id: str) -> None:
    has_messages = exists().where(messages.c.user_id == user_id, messages.c.session_id == threads.c.session_id)
    connection.execute(delete(threads).where(threads.c.user_id == user_id, ~has_messages))


def marked_sessions(connection: Connection, user_id: str) -> list[str]:
    return sorted(connection.scalars(select(threads.c.session_id).filter_by(user_id=user_id)))


def last_id_up_to(connection: Connection, user_id: str, session_id: str, place: int) -> str | None:
    in_session = select(messages.c.id).filter_by(user_id=user_id, session_id=session_id)
    last = in_session.where(messages.c.place <= place).order_by(messages.c.place.desc()).limit(1)
    return connection.execute(last).scalar_one_or_none()
