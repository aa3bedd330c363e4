"""A user's row: the lock that orders their writes, and the values that tell readers what changed."""

import secrets
import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, case, exists, select, update

from rawrag.store.database import Database, in_groups
from rawrag.store.schema import messages, users
from rawrag.store.statements import Statement

STALE = ""  # as a user's indexer, it has their passages made again at their next call


class State(NamedTuple):
    sequence: int
    epoch: int
    places: int
    indexer: str
    width: int | None
    erased_at: int | None


_COLUMNS = [users.c[name] for name in State._fields]
_THE_USER = users.c.user_id == bindparam("user")
_STATE = Statement(select(*_COLUMNS).where(_THE_USER))
# It keeps up with the clock, so that a store that has gone back in time (to a backup, or a standby) repeats no value.
_NEXT_SEQUENCE = case((users.c.sequence < bindparam("now"), bindparam("now")), else_=users.c.sequence + 1)
_LOCK = Statement(
    update(users)
    .where(_THE_USER)
    .values(sequence=_NEXT_SEQUENCE, places=users.c.places + bindparam("more"))
    .returning(*_COLUMNS)
)


def state(connection: Connection, user_id: str) -> State | None:
    row = _STATE.first(connection, {"user": user_id})
    return State(*row) if row else None


def epochs(connection: Connection, user_ids: Sequence[str]) -> dict[str, int]:
    queries = (select(users.c.user_id, users.c.epoch).where(users.c.user_id.in_(ids)) for ids in in_groups(user_ids))
    return {user_id: epoch for query in queries for user_id, epoch in connection.execute(query)}


def lock(connection: Connection, user_id: str, places: int = 0) -> State | None:
    """Begins a write for the user, and sets places aside for new messages. None if there is no such user."""
    row = _LOCK.first(connection, {"user": user_id, "more": places, "now": time.time_ns() // 1_000_000})
    return State(*row) if row else None


def create(database: Database, connection: Connection, user_id: str, indexer: str) -> None:
    row = {"user_id": user_id, "sequence": 0, "epoch": secrets.randbits(63), "places": 0, "indexer": indexer}
    connection.execute(database.insert(users).on_conflict_do_nothing(), row)


def change(connection: Connection, user_id: str, **values: object) -> None:
    connection.execute(update(users).where(users.c.user_id == user_id).values(**values))


def renew_epoch(connection: Connection, user_id: str) -> None:
    """Makes every process load this user afresh. Due whenever a stored message changes or goes."""
    change(connection, user_id, epoch=secrets.randbits(63))


def listed(connection: Connection) -> list[str]:
    has_messages = exists().where(messages.c.user_id == users.c.user_id)
    return sorted(connection.scalars(select(users.c.user_id).where(has_messages)))


def regrets(connection: Connection, user_id: str | None) -> dict[str, int]:
    """Of one user or of all, those whose messages are all erased among them."""
    chosen = select(users.c.user_id, users.c.regrets)
    return dict(
        sorted(map(tuple, connection.execute(chosen if user_id is None else chosen.filter_by(user_id=user_id))))
    )


def raise_regrets(connection: Connection, user_id: str, regrets: int) -> None:
    connection.execute(
        update(users).filter_by(user_id=user_id).where(users.c.regrets < regrets).values(regrets=regrets)
    )


def outdated(connection: Connection, indexer: str, width: int) -> Sequence[str]:
    """Those whose passages another indexer made. A model can change its width and keep its name."""
    connection.execute(update(users).where(users.c.width != width).values(indexer=STALE))
    return connection.scalars(select(users.c.user_id).where(users.c.indexer != indexer)).all()
