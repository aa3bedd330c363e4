"""Which of a user's messages a call is about."""

import json
from dataclasses import dataclass, field
from typing import Any, Self

from sqlalchemy import ColumnElement, Connection, select

from rawrag.errors import InputError
from rawrag.messages import check_id, check_ids, check_metadata, check_moment
from rawrag.store.database import in_groups
from rawrag.store.log import StoredMessage, instant
from rawrag.store.schema import messages

RECALL_FILTERS = ("session_id", "agent_id", "after", "before", "metadata")
FORGET_FILTERS = ("session_id", "agent_id", "message_ids", "before", "metadata")


@dataclass(frozen=True)
class Filters:
    """`after` includes its instant and `before` doesn't. `metadata` asks that each of its keys has that value."""

    session_id: str | None = None
    agent_id: str | None = None
    message_ids: list[str] | None = None
    after: int | None = None
    before: int | None = None
    metadata: dict[str, Any] | None = field(default=None, repr=False)

    @classmethod
    def to_read(cls, given: dict[str, Any]) -> Self:
        return cls._checked(given, RECALL_FILTERS)

    @classmethod
    def to_erase(cls, given: dict[str, Any]) -> Self:
        """Refuses whatever would widen an erasure by a slip."""
        filters = cls._checked(given, FORGET_FILTERS)
        for name, value in given.items():
            if value is None or (name == "metadata" and not value):
                raise InputError(f"{name} is None or empty, which would erase more. Give it a value, or leave it out.")
        return filters

    @classmethod
    def _checked(cls, given: dict[str, Any], allowed: tuple[str, ...]) -> Self:
        if unknown := sorted(given.keys() - set(allowed)):
            raise InputError(f"Unknown filter '{unknown[0]}'. The filters are: {', '.join(allowed)}.")
        return cls(**{name: _checked(name, value) for name, value in given.items() if value is not None})

    def conditions(self) -> list[ColumnElement[bool]]:
        """The conditions that the database checks: all but ids and metadata."""
        conditions = [
            messages.c[name] == value for name in ("session_id", "agent_id") if (value := getattr(self, name))
        ]
        if self.after is not None:
            conditions.append(messages.c.created_at >= self.after)
        if self.before is not None:
            conditions.append(messages.c.created_at < self.before)
        return conditions

    def admits(self, record: StoredMessage) -> bool:
        return (
            self.session_id in (None, record.session_id)
            and self.agent_id in (None, record.agent_id)
            and (self.after is None or record.created_at >= self.after)
            and (self.before is None or record.created_at < self.before)
            and self.admits_metadata(record.metadata)
        )

    def admits_metadata(self, stored: str | None) -> bool:
        if not self.metadata:
            return True
        found = json.loads(stored or "{}")
        return all(key in found and _same(found[key], value) for key, value in self.metadata.items())


def _checked(name: str, value: object) -> Any:
    match name:
        case "after" | "before":
            return instant(check_moment(value, name))
        case "metadata":
            return check_metadata(value)
        case "message_ids":
            return check_ids(value, name)
    return check_id(value, name)


def _same(found: object, wanted: object) -> bool:
    return found == wanted and isinstance(found, bool) == isinstance(wanted, bool)  # to Python, True is 1


def matching(connection: Connection, user_id: str, filters: Filters) -> list[int]:
    """The places of the user's messages that pass the filters."""
    query = select(messages.c.place, messages.c.metadata).where(messages.c.user_id == user_id, *filters.conditions())
    ids = filters.message_ids
    queries = [query] if ids is None else [query.where(messages.c.id.in_(group)) for group in in_groups(ids)]
    return [place for each in queries for place, stored in connection.execute(each) if filters.admits_metadata(stored)]
