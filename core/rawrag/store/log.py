"""The raw log: messages as they were said."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any, NamedTuple

from sqlalchemy import BindParameter, ColumnElement, Connection, Update, bindparam, delete, func, insert, select, update

from rawrag.messages import OURS, Message, kind_of
from rawrag.store.database import in_groups
from rawrag.store.lookup import Lookup
from rawrag.store.schema import bytes_to_text, messages, text_to_bytes, users
from rawrag.store.statements import Statement
from rawrag.text.digests import digest

UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
PINNED, PINNED_ALWAYS = 1, 2


def instant(moment: datetime) -> int:
    return (moment - UNIX_EPOCH) // MICROSECOND


def moment(microseconds: int, zone: tzinfo | None = UTC) -> datetime:
    return (UNIX_EPOCH + microseconds * MICROSECOND).astimezone(zone)


def metadata_text(metadata: dict[str, Any] | None) -> str | None:
    return json.dumps(metadata) if metadata else None


class StoredMessage(NamedTuple):
    """A row of the messages table."""

    user_id: str
    place: int
    id: str
    session_id: str
    agent_id: str
    role: str
    name: str | None
    created_at: int
    utc_offset: int | None
    pin: int
    archived_at: int | None
    folded_into: int | None
    metadata: str | None
    content: str
    parent: int | None = None
    interim: int = 0
    abandoned: int = 0
    edited: int = 0
    digest: int = 0
    former: bytes | None = None
    sequence: int = 0

    def __repr__(self) -> str:
        return f"StoredMessage(user_id={self.user_id!r}, id={self.id!r})"

    @classmethod
    def of(cls, message: Message, place: int, now: datetime) -> "StoredMessage":
        """The row for a checked message."""
        offset = message.created_at.utcoffset() if message.created_at else None
        return cls(
            user_id=message.user_id or "",
            place=place,
            id=message.id or "",
            session_id=message.session_id or "",
            agent_id=message.agent_id or "",
            role=message.role,
            name=message.name,
            created_at=instant(message.created_at or now),
            utc_offset=None if offset is None else int(offset.total_seconds()),
            pin=0,
            archived_at=None,
            folded_into=None,
            metadata=metadata_text(message.metadata),
            content=message.content,
            abandoned=int(message.abandoned),
        )

    @classmethod
    def read(cls, row: Sequence[Any]) -> "StoredMessage":
        return cls._make((*row[:_CONTENT], bytes_to_text(row[_CONTENT]), *row[_CONTENT + 1 :]))

    @property
    def notes(self) -> dict[str, Any]:
        """What rawrag itself keeps in the metadata."""
        notes = self.metadata and json.loads(self.metadata).get(OURS)
        return notes if isinstance(notes, dict) else {}

    def with_content(self, content: str) -> "StoredMessage":
        """An agent's message loses the framework's form of it, whose reasoning and calls may repeat the old text."""
        if content == self.content or kind_of(self.role) == "user" or "forms" not in self.notes:
            return self._replace(content=content)
        rest = {key: value for key, value in self.details()["metadata"].items() if key != OURS}
        return self._replace(content=content, metadata=metadata_text(rest))

    def said_at(self, zone: tzinfo | None = UTC) -> datetime:
        """In the message's own time zone, or in `zone` if it came without a date."""
        return moment(self.created_at, zone if self.utc_offset is None else timezone(timedelta(0, self.utc_offset)))

    def details(self) -> dict[str, Any]:
        """What a message and a hit have in common."""
        return {
            "role": self.role,
            "name": self.name,
            "created_at": self.said_at(),
            "metadata": json.loads(self.metadata) if self.metadata else {},
            "user_id": self.user_id,
            "session_id": self.session_id or None,
            "agent_id": self.agent_id or None,
        }

    def message(self) -> Message:
        return Message(content=self.content, id=self.id, abandoned=bool(self.abandoned), **self.details())


_CONTENT = StoredMessage._fields.index("content")
_OF_USER = select(messages).where(messages.c.user_id == bindparam("user"))
_FROM_PLACE = _OF_USER.where(messages.c.place >= bindparam("place")).order_by(messages.c.place)
_PAGE = Statement(_FROM_PLACE.limit(bindparam("most")))
_BY_ID, _BY_PLACE = Lookup(messages.c.id), Lookup(messages.c.place)
_ANY_DATE = messages.c.created_at > -(2**62)  # which lets PostgreSQL use the index by date
_INSERT = Statement(insert(messages))


def append(connection: Connection, records: Sequence[StoredMessage], sequence: int) -> None:
    rows = (
        each._asdict() | {"content": text_to_bytes(each.content), "digest": digest(each.content), "sequence": sequence}
        for each in records
    )
    _INSERT.run_each(connection, rows)


def changing(user_id: str | BindParameter[str]) -> Update:
    """An update of a user's messages that tells readers which rows it changed."""
    sequence = select(users.c.sequence).where(users.c.user_id == user_id).scalar_subquery()
    return update(messages).where(messages.c.user_id == user_id).values(sequence=sequence)


def change(connection: Connection, user_id: str, places: Sequence[int], **values: object) -> None:
    """Sets columns of stored messages. The caller holds the user's lock, and renews their epoch."""
    if isinstance(content := values.get("content"), str):
        values["content"] = text_to_bytes(content)
    for group in in_groups(places):
        connection.execute(changing(user_id).where(messages.c.place.in_(group)), values)


def from_place(connection: Connection, user_id: str, place: int = 0) -> list[StoredMessage]:
    return list(map(StoredMessage.read, connection.execute(_FROM_PLACE, {"user": user_id, "place": place}).all()))


def by_id(connection: Connection, user_id: str, ids: Sequence[str]) -> list[StoredMessage]:
    return list(map(StoredMessage.read, _BY_ID.rows(connection, user_id, ids)))


def by_place(connection: Connection, user_id: str, places: Sequence[int]) -> list[StoredMessage]:
    return list(map(StoredMessage.read, _BY_PLACE.rows(connection, user_id, places)))


def latest(
    connection: Connection, user_id: str, *where: ColumnElement[bool], limit: int | None = None
) -> list[StoredMessage]:
    """The matching messages by date and then by arrival; with a limit, the last of them."""
    matching = _OF_USER.where(*(where or [_ANY_DATE]))
    newest_first = matching.order_by(messages.c.created_at.desc(), messages.c.place.desc())
    if limit is not None:
        newest_first = newest_first.limit(min(limit, 2**31 - 1))
    return list(map(StoredMessage.read, reversed(connection.execute(newest_first, {"user": user_id}).all())))


def sessions(connection: Connection, user_id: str) -> list[str]:
    """In the order in which they began."""
    named = select(messages.c.session_id).where(messages.c.user_id == user_id, messages.c.session_id != "")
    ordered = named.group_by(messages.c.session_id).order_by(
        func.min(messages.c.created_at), func.min(messages.c.place)
    )
    return list(connection.scalars(ordered))


def of_session(connection: Connection, user_id: str, session_id: str, first_place: int = 0) -> list[StoredMessage]:
    """In order of arrival."""
    where = messages.c.session_id == session_id, messages.c.place >= first_place
    return sorted(latest(connection, user_id, *where), key=lambda record: record.place)


def pages(connection: Connection, user_id: str, size: int = 500) -> Iterator[list[StoredMessage]]:
    """All of a user's messages, in order of arrival."""
    wanted = {"user": user_id, "place": 0, "most": size}
    while page := list(map(StoredMessage.read, _PAGE.rows(connection, wanted))):
        yield page
        wanted["place"] = page[-1].place + 1


def remove(connection: Connection, user_id: str, places: Sequence[int]) -> list[StoredMessage]:
    gone = delete(messages).where(messages.c.user_id == user_id).returning(messages)
    results = (connection.execute(gone.where(messages.c.place.in_(group))) for group in in_groups(places))
    return [StoredMessage.read(row) for result in results for row in result]


def drop_title(connection: Connection, user_id: str, session_id: str, metadata: str) -> None:
    """From those of a session's messages whose metadata is just that."""
    titled = messages.c.session_id == session_id, messages.c.metadata == metadata
    connection.execute(changing(user_id).where(*titled).values(metadata=None))
