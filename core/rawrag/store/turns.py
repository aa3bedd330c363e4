"""What each turn was given, and what its last request held."""

import json
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, delete, or_, select, update

from rawrag.store.database import Database, in_groups
from rawrag.store.schema import turns
from rawrag.store.statements import Statement

KEPT = 1000  # of each user's latest, beside those that a prompt still holds


class StoredTurn(NamedTuple):
    """A row of the turns table. Each of the `excerpts` in `given` begins with a user and a message's id."""

    user_id: str
    place: int
    agent_id: str
    session_id: str | None
    in_prompt: int
    given: str
    request: str | None
    digest: str | None


_OF_USER = turns.c.user_id == bindparam("user")
_AMONG = (
    select(turns).where(_OF_USER, turns.c.place.in_(bindparam("places", expanding=True))).order_by(turns.c.place.desc())
)
_AT = Statement(_AMONG)
_LATEST = Statement(_AMONG.where(turns.c.agent_id == bindparam("agent")).limit(1))
_RELEASE = Statement(
    update(turns)
    .where(_OF_USER, turns.c.agent_id == bindparam("agent"), turns.c.place.in_(bindparam("places", expanding=True)))
    .values(in_prompt=0)
)
_UPSERTS: dict[str, Statement] = {}  # for each dialect, since building one takes longer than running it


def at(connection: Connection, user_id: str, places: Sequence[int]) -> list[StoredTurn]:
    results = (_AT.rows(connection, {"user": user_id}, group) for group in in_groups(places))
    return [StoredTurn._make(row) for result in results for row in result]


def latest(connection: Connection, user_id: str, agent_id: str, places: Sequence[int]) -> StoredTurn | None:
    row = _LATEST.first(connection, {"user": user_id, "agent": agent_id}, places)
    return StoredTurn._make(row) if row else None


def put(database: Database, connection: Connection, turn: StoredTurn) -> None:
    if (name := connection.dialect.name) not in _UPSERTS:
        _UPSERTS[name] = Statement(_upsert(database))
    _UPSERTS[name].run(connection, turn._asdict())


def release(connection: Connection, user_id: str, agent_id: str, places: Sequence[int]) -> None:
    """These have left their prompt."""
    for group in in_groups(places):
        _RELEASE.run(connection, {"user": user_id, "agent": agent_id}, group)


def unbind(connection: Connection, user_id: str, agent_id: str, place: int) -> None:
    """No later request extends this turn's last."""
    connection.execute(update(turns).filter_by(user_id=user_id, agent_id=agent_id, place=place).values(digest=None))


def prune(connection: Connection, user_id: str) -> None:
    newest_first = select(turns.c.place).filter_by(user_id=user_id).order_by(turns.c.place.desc())
    if oldest := connection.scalar(newest_first.offset(KEPT).limit(1)):
        connection.execute(delete(turns).filter_by(user_id=user_id, in_prompt=0).where(turns.c.place <= oldest))


def drop(connection: Connection, user_id: str, places: Sequence[int]) -> None:
    for group in in_groups(places):
        connection.execute(delete(turns).filter_by(user_id=user_id).where(turns.c.place.in_(group)))


def strike(connection: Connection, user_id: str, ids: Collection[str], sessions: Collection[str]) -> None:
    """Removes what rests on the text of these messages: the references to them, and each digest that may cover one."""
    for group in in_groups(sorted(sessions)):
        covering = or_(turns.c.session_id.in_(group), turns.c.session_id.is_(None))
        connection.execute(
            update(turns).filter_by(user_id=user_id).where(covering, turns.c.digest.is_not(None)).values(digest=None)
        )
    rows = select(turns.c.place, turns.c.agent_id, turns.c.given).filter_by(user_id=user_id)
    for place, agent_id, text in connection.execute(rows).all():
        given = json.loads(text)
        left = [each for each in given["excerpts"] if each[0] != user_id or each[1] not in ids]
        if len(left) < len(given["excerpts"]):
            struck = json.dumps(given | {"excerpts": left, "speakers": [], "stamp": 0})
            connection.execute(
                update(turns).filter_by(user_id=user_id, place=place, agent_id=agent_id).values(given=struck)
            )


def _upsert(database: Database) -> Any:
    insert = database.insert(turns)
    rest = {column.name: insert.excluded[column.name] for column in turns.c if not column.primary_key}
    return insert.on_conflict_do_update(index_elements=list(turns.primary_key), set_=rest)
