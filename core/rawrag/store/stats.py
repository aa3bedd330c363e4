"""Counts what a store holds."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Table, distinct, func, select

from rawrag.store import log
from rawrag.store.schema import erased, messages, passages, tombstones, users


@dataclass(frozen=True)
class Stats:
    users: int
    sessions: int
    messages: int
    archived: int
    summaries: int
    pinned: int
    erased: int
    passages: int
    waiting: int
    regrets: int
    oldest: datetime | None
    newest: datetime | None


def count(connection: Connection, user_id: str | None = None) -> Stats:
    """Of one user, or of all."""

    def chosen(table: Table, *columns: Any) -> Any:
        query = select(*columns).select_from(table)
        return query if user_id is None else query.where(table.c.user_id == user_id)

    def totals(table: Table, **columns: Any) -> dict[str, Any]:
        return dict(zip(columns, connection.execute(chosen(table, *columns.values())).one(), strict=True))

    found = totals(
        messages,
        users=func.count(distinct(messages.c.user_id)),
        messages=func.count(),
        archived=func.count(messages.c.archived_at),
        summaries=func.count().filter(func.lower(messages.c.role) == "summary"),
        pinned=func.count().filter(messages.c.pin != 0),
        oldest=func.min(messages.c.created_at),
        newest=func.max(messages.c.created_at),
    )
    for end in ("oldest", "newest"):
        found[end] = None if found[end] is None else log.moment(found[end])
    sessions = chosen(messages, messages.c.user_id, messages.c.session_id).where(messages.c.session_id != "").distinct()
    return Stats(
        **found,
        **totals(passages, passages=func.count(), waiting=func.count(passages.c.waiting)),
        erased=sum(totals(table, erased=func.count())["erased"] for table in (tombstones, erased)),
        sessions=connection.execute(select(func.count()).select_from(sessions.subquery())).scalar_one(),
        regrets=int(connection.scalar(chosen(users, func.sum(users.c.regrets))) or 0),
    )
