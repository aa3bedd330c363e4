"""The mark at which a session's recent turns begin."""

import json
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, exists, select

from rawrag.store.database import Database
from rawrag.store.schema import messages, threads
from rawrag.store.statements import Statement


class Mark(NamedTuple):
    """The window is the `kept` places, in that order, and then all that came after the place `after`."""

    after: int = 0
    kept: tuple[int, ...] = ()


_MARK = Statement(
    select(threads.c.state).where(threads.c.user_id == bindparam("user"), threads.c.session_id == bindparam("session"))
)


def mark(connection: Connection, user_id: str, session_id: str) -> Mark:
    row = _MARK.first(connection, {"user": user_id, "session": session_id})
    after, kept = json.loads(row[0]) if row else Mark()
    return Mark(after, tuple(kept))


def set_mark(database: Database, connection: Connection, user_id: str, session_id: str, new: Mark) -> None:
    state = {"state": json.dumps(new)}
    upsert = database.insert(threads).on_conflict_do_update(index_elements=["user_id", "session_id"], set_=state)
    connection.execute(upsert, {"user_id": user_id, "session_id": session_id} | state)


def drop_empty(connection: Connection, user_id: str) -> None:
    has_messages = exists().where(messages.c.user_id == user_id, messages.c.session_id == threads.c.session_id)
    connection.execute(delete(threads).where(threads.c.user_id == user_id, ~has_messages))


def marked_sessions(connection: Connection, user_id: str) -> list[str]:
    return sorted(connection.scalars(select(threads.c.session_id).filter_by(user_id=user_id)))
