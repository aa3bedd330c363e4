"""Pages of users and sessions, for someone who is looking through a store."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, distinct, exists, func, select

from rawrag.store.schema import messages, users

DAY = 86_400_000_000


class UserRow(NamedTuple):
    user_id: str
    sessions: int
    messages: int
    last: int


class SessionRow(NamedTuple):
    session_id: str  # empty for the messages that have none
    messages: int
    first: int
    last: int


_OF_USER = messages.c.user_id == bindparam("user")
_OF_SESSION = _OF_USER, messages.c.session_id == bindparam("session")
_FIRST, _LAST = func.min(messages.c.created_at), func.max(messages.c.created_at)
_OPENING = select(messages.c.place).where(*_OF_SESSION).order_by(messages.c.created_at, messages.c.place).limit(4)


def find_users(
    connection: Connection, search: str, only: str | None, start: int, most: int
) -> tuple[int, list[UserRow]]:
    """How many users' ids hold `search`, and a page of them: an exact match, and then those last written to."""
    found = select(users.c.user_id).where(
        users.c.user_id.icontains(search, autoescape=True), exists().where(messages.c.user_id == users.c.user_id)
    )
    found = found if only is None else found.where(users.c.user_id == only)
    order = users.c.user_id != search, users.c.sequence.desc(), users.c.user_id
    page = connection.scalars(found.order_by(*order).offset(start).limit(most)).all()
    counts = select(
        messages.c.user_id, func.count(distinct(func.nullif(messages.c.session_id, ""))), func.count(), _LAST
    )
    rows = {
        row[0]: UserRow(*row)
        for row in connection.execute(counts.where(messages.c.user_id.in_(page)).group_by(messages.c.user_id))
    }
    total = connection.execute(select(func.count()).select_from(found.subquery())).scalar_one()
    return total, [rows[user_id] for user_id in page]


def sessions(connection: Connection, user_id: str) -> list[SessionRow]:
    """Those last spoken in come first."""
    grouped = select(messages.c.session_id, func.count(), _FIRST, _LAST).where(_OF_USER).group_by(messages.c.session_id)
    ordered = grouped.order_by(_LAST.desc(), func.max(messages.c.place).desc())
    return list(map(SessionRow._make, connection.execute(ordered, {"user": user_id}).all()))


def opening(connection: Connection, user_id: str, session_id: str) -> Sequence[int]:
    """The places of a session's first few messages."""
    return connection.scalars(_OPENING, {"user": user_id, "session": session_id}).all()


def places(connection: Connection, user_id: str, session_id: str) -> list[int]:
    """Of a session's messages, in order of arrival."""
    return sorted(
        connection.scalars(select(messages.c.place).where(*_OF_SESSION), {"user": user_id, "session": session_id})
    )


def daily(connection: Connection, user_id: str) -> list[tuple[int, int]]:
    """The start of each day in UTC on which something was said, and how many messages it has."""
    days = select((messages.c.created_at // DAY).label("day")).where(_OF_USER).subquery()
    counts = select(days.c.day, func.count()).group_by(days.c.day).order_by(days.c.day)
    return [(int(day) * DAY, count) for day, count in connection.execute(counts, {"user": user_id})]
