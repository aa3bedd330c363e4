"""What has changed in a user's messages since a reader last looked."""

from sqlalchemy import Connection, bindparam, select, union_all

from rawrag.store.log import StoredMessage
from rawrag.store.schema import messages, tombstones
from rawrag.store.statements import Statement

_OF_USER = select(messages).where(messages.c.user_id == bindparam("user"))
_WRITTEN = Statement(
    union_all(
        _OF_USER.where(messages.c.sequence > bindparam("seen")), _OF_USER.where(messages.c.place == bindparam("last"))
    )
)
_ERASED = Statement(
    select(tombstones.c.place).where(
        tombstones.c.user_id == bindparam("user"), tombstones.c.sequence > bindparam("seen")
    )
)


def written(connection: Connection, user_id: str, seen: int, last: int) -> dict[int, StoredMessage]:
    """By place: the messages that were added or changed after the sequence `seen`, and the one at the place `last`."""
    rows = _WRITTEN.rows(connection, {"user": user_id, "seen": seen, "last": last})
    return {record.place: record for record in sorted(map(StoredMessage.read, rows))}


def erased(connection: Connection, user_id: str, seen: int) -> list[int]:
    return [place for (place,) in _ERASED.rows(connection, {"user": user_id, "seen": seen})]
