"""What is left of erased messages, and the outline of a user's threads that they and the live ones make together."""

import re
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Connection, bindparam, case, cast, insert, literal, null, select, union_all

from rawrag.messages import kind_of
from rawrag.store.database import Database
from rawrag.store.log import StoredMessage
from rawrag.store.lookup import Lookup
from rawrag.store.schema import erased, messages, tombstones
from rawrag.store.statements import Statement
from rawrag.text.digests import digest, fingerprint

DATE_MODULUS = 65_521
MOST_FINGERPRINTS = 8  # of one message; with many more, any text would fit one of them

# Format 1 made ids of these shapes from a message's text, so they would confirm a guess. A UUID has neither shape.
_MADE_FROM_TEXT = re.compile(r"[0-9a-f]{13}-[0-9a-f]{16}|(?!.{12}4...[89ab])[0-9a-f]{32}")
_KEY = re.compile(r"(#[0-9a-f]{16})?")


class Tombstone(NamedTuple):
    """A row of the tombstones table, less its user and sequence."""

    place: int
    id: str
    session_id: str  # as its key
    agent_id: str
    role: str
    parent: int | None
    interim: int
    former: bytes
    date_check: int | None

    @classmethod
    def of(cls, message: StoredMessage) -> "Tombstone":
        return cls(
            message.place,
            message.id if may_outlast(message.id) else uuid.uuid4().hex,
            session_key(message.session_id) if may_outlast(message.session_id) else "",
            message.agent_id,
            kind_of(message.role),
            message.parent,
            message.interim,
            with_text(message.former, message.content),
            None if message.utc_offset is None else message.created_at % DATE_MODULUS,
        )


def may_outlast(id: str) -> bool:
    return not _MADE_FROM_TEXT.fullmatch(id)


def session_key(session_id: str) -> str:
    """What a tombstone has in place of its session's name, which may tell what was said there. A key is its own key."""
    return session_id if _KEY.fullmatch(session_id) else f"#{digest(session_id):016x}"


def with_text(former: bytes | None, text: str) -> bytes:
    """The first text's fingerprint stays, since a caller's own copy is likeliest to be that one."""
    every = bytes(dict.fromkeys([*(former or b""), fingerprint(digest(text))]))
    return every[:1] + every[1:][1 - MOST_FINGERPRINTS :]


_INSERT = insert(tombstones)
_SHARED = ("place", "id", "session_id", "agent_id", "role", "parent", "interim", "former")
_DATE_CHECK = case((messages.c.utc_offset.is_not(None), messages.c.created_at))
_LIVE = select(
    *messages.c[_SHARED], _DATE_CHECK, messages.c.sequence, messages.c.digest, messages.c.abandoned, messages.c.edited
).where(messages.c.user_id == bindparam("user"))
_GONE = select(
    *tombstones.c[_SHARED],
    tombstones.c.date_check,
    tombstones.c.sequence,
    cast(null(), BigInteger),
    literal(0),
    literal(0),
).where(tombstones.c.user_id == bindparam("user"))
_OUTLINE = Statement(
    union_all(
        *(rows.where(rows.selected_columns.sequence > bindparam("seen")) for rows in (_LIVE, _GONE)),
        *(rows.where(rows.selected_columns.place == bindparam("last")) for rows in (_LIVE, _GONE)),
    )
)
_FORMAT_1 = Lookup(erased.c.id)


def put(connection: Connection, user_id: str, rows: Sequence[Tombstone], sequence: int) -> None:
    if rows:
        connection.execute(_INSERT, [row._asdict() | {"user_id": user_id, "sequence": sequence} for row in rows])


def every(connection: Connection, user_id: str) -> list[Tombstone]:
    query = select(*tombstones.c[Tombstone._fields]).filter_by(user_id=user_id).order_by(tombstones.c.place)
    return list(map(Tombstone._make, connection.execute(query)))


def outline(connection: Connection, user_id: str, seen: int, last: int) -> Sequence[Any]:
    """The messages and tombstones written after the sequence `seen`, and the one at the place `last`. No text.

    A row has a tombstone's fields, with a live message's whole date, and then sequence, digest, abandoned and edited.
    """
    return _OUTLINE.rows(connection, {"user": user_id, "seen": seen, "last": last})


def format_1_among(connection: Connection, user_id: str, ids: Sequence[str]) -> set[str]:
    return {id for _, id in _FORMAT_1.rows(connection, user_id, ids)}


def format_1_ids(connection: Connection, user_id: str, prefix: str = "") -> list[str]:
    begins = erased.c.id.startswith(prefix, autoescape=True)
    found = connection.scalars(select(erased.c.id).where(erased.c.user_id == user_id, begins))
    return sorted(id for id in found if id.startswith(prefix))  # SQLite's LIKE ignores case


def put_format_1(database: Database, connection: Connection, user_id: str, ids: Sequence[str]) -> None:
    if rows := [{"user_id": user_id, "id": id} for id in ids]:
        connection.execute(database.insert(erased).on_conflict_do_nothing(), rows)
