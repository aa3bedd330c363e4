"""The latest erasures, so that each also covers a write that began before it and commits after it."""

import json
import time
from collections.abc import Callable

from sqlalchemy import BigInteger, Connection, cast, delete, extract, func, insert, select

from rawrag.policy import DAY
from rawrag.store import users
from rawrag.store.filters import Filters
from rawrag.store.log import StoredMessage
from rawrag.store.schema import erasures
from rawrag.store.tombstones import may_outlast, session_key
from rawrag.text.digests import digest, fingerprint

_SERVER_CLOCK = select(cast(extract("epoch", func.clock_timestamp()) * 1_000_000, BigInteger))


def note(connection: Connection, user_id: str, state: users.State, filters: Filters) -> None:
    at = _now(connection)
    at += at == state.erased_at
    kept = {
        "session_id": filters.session_id and _short(filters.session_id),
        "agent_id": filters.agent_id,
        "message_ids": filters.message_ids and list(filter(may_outlast, filters.message_ids)),
        "before": filters.before,
        "metadata": _fingerprints(filters.metadata or {}),  # its values may be as private as what they select
    }
    of_user = erasures.c.user_id == user_id
    connection.execute(delete(erasures).where(of_user, ~erasures.c.at.between(at - DAY, at - 1)))
    connection.execute(insert(erasures), {"user_id": user_id, "at": at, "filters": json.dumps(kept)})
    users.change(connection, user_id, erased_at=at)


def since(
    connection: Connection, user_id: str, state: users.State, began: float
) -> list[Callable[[StoredMessage], bool]]:
    """For each erasure after `began`, which is a reading of time.monotonic(), a test of whether it covers a message."""
    if not state.erased_at or state.erased_at < time.time_ns() // 1000 - 2 * DAY:
        return []
    elapsed = int(1e6 * (time.monotonic() - began))  # before the store's clock is read, so that any error keeps a write
    now = _now(connection)
    if state.erased_at <= now - elapsed:
        return []
    later = select(erasures.c.filters).where(
        erasures.c.user_id == user_id, erasures.c.at.between(now - elapsed, now - 1)
    )
    return [_test(**json.loads(filters)) for filters in connection.scalars(later)]


def _test(
    session_id: str | None,
    message_ids: list[str] | None,
    metadata: dict[str, int],
    agent_id: str | None,
    before: int | None,
) -> Callable[[StoredMessage], bool]:
    ids, others = set(message_ids or ()), Filters(agent_id=agent_id, before=before)
    return lambda message: (
        session_id in (None, _short(message.session_id))
        and (message_ids is None or message.id in ids)
        and others.admits(message)
        and metadata.items() <= _fingerprints(json.loads(message.metadata or "{}")).items()
    )


def _short(session_id: str) -> str:
    return session_key(session_id) if may_outlast(session_id) else session_id[:2]


def _fingerprints(metadata: dict[str, object]) -> dict[str, int]:
    return {key: fingerprint(digest(json.dumps(value, sort_keys=True))) for key, value in metadata.items()}


def _now(connection: Connection) -> int:
    """By one clock for all who share the store."""
    return (
        time.time_ns() // 1000
        if connection.dialect.name == "sqlite"
        else connection.execute(_SERVER_CLOCK).scalar_one()
    )
