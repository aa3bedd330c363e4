"""Passages, with their terms and vectors: all that is derived from the log."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from rawrag.store.database import in_groups
from rawrag.store.schema import messages, passages
from rawrag.store.statements import Statement
from rawrag.text.chunker import Passage, Span

USERS_WORDS, OTHERS_WORDS = 1, 0  # the higher rank is embedded first


class Waiting(NamedTuple):
    """A passage without a vector. Its sequence changes if its text does."""

    spans: Passage
    sequence: int


_OF_USER = passages.c.user_id == bindparam("user")
_IS_WAITING = passages.c.waiting.is_not(None)
_SPANS = (passages.c.place, passages.c.start, passages.c.stop, passages.c.more)
_INSERT = Statement(insert(passages))
_ROWS = select(*_SPANS, passages.c.terms, passages.c.vector, passages.c.tags).where(_OF_USER)
_CHANGED = Statement(_ROWS.where(passages.c.sequence > bindparam("seen")).order_by(passages.c.sequence))
_BETWEEN = Statement(_ROWS.where(passages.c.place.between(bindparam("first"), bindparam("last"))).order_by(*_SPANS[:2]))
_NEWEST_WAITING = Statement(
    select(*_SPANS, passages.c.sequence)
    .where(_OF_USER, passages.c.waiting >= bindparam("rank"), _IS_WAITING, passages.c.place >= bindparam("first"))
    .order_by(passages.c.waiting.desc(), passages.c.place.desc(), passages.c.start.desc())
    .limit(bindparam("most"))
)
_COUNT_WAITING = select(passages.c.user_id, func.count()).where(_IS_WAITING).group_by(passages.c.user_id)
_COUNT_USERS_WAITING = Statement(_COUNT_WAITING.where(_OF_USER))
_EMBEDDED = (_OF_USER, passages.c.vector.is_not(None))
_OLDEST = (
    select(*passages.c["place", "start", "vector", "tags"]).where(_OF_USER).order_by(*_SPANS[:2]).limit(32).subquery()
)
# Only a few are looked at, so that a backlog with no vectors isn't read at every turn.
_OLDEST_IS_UNTAGGED = Statement(
    select(_OLDEST.c.tags.is_(None))
    .where(_OLDEST.c.vector.is_not(None))
    .order_by(_OLDEST.c.place, _OLDEST.c.start)
    .limit(1)
)
_NEWEST_UNTAGGED = (
    select(*_SPANS, passages.c.sequence, passages.c.vector)
    .where(*_EMBEDDED, passages.c.tags.is_(None))
    .order_by(passages.c.place.desc(), passages.c.start.desc())
    .limit(bindparam("most"))
)
_SET = (
    update(passages)
    .where(_OF_USER, passages.c.place == bindparam("at"), passages.c.start == bindparam("begins"))
    .where(passages.c.sequence + 0 == bindparam("was"))  # + 0 keeps the planner on the primary key
    .values(tags=bindparam("tagged"))
)
_SET_VECTOR = Statement(_SET.values(vector=bindparam("embedded"), sequence=bindparam("now"), waiting=None))


def spans(place: int, start: int, stop: int, more: str | None) -> Passage:
    first = Span(place, start, stop)
    return (first, *map(Span._make, json.loads(more))) if more else (first,)


def row(user_id: str, sequence: int, passage: Passage, terms: bytes, waiting: int) -> dict[str, Any]:
    more = json.dumps(passage[1:]) if len(passage) > 1 else None
    return passage[0]._asdict() | {
        "user_id": user_id,
        "sequence": sequence,
        "waiting": waiting,
        "more": more,
        "terms": terms,
    }


def append(connection: Connection, rows: list[dict[str, Any]]) -> None:
    if rows:
        _INSERT.run_each(connection, rows)


def drop(connection: Connection, user_id: str, places: Sequence[int] | None = None) -> None:
    """Those that begin in the given messages, or all of the user's."""
    if places is None:
        connection.execute(delete(passages).where(_OF_USER), {"user": user_id})
    for group in in_groups(places or ()):
        connection.execute(delete(passages).where(_OF_USER, passages.c.place.in_(group)), {"user": user_id})


def drop_last(connection: Connection, user_id: str, session_id: str) -> tuple[int, int] | None:
    """Drops a session's last passage, and gives the place and character at which it began."""
    in_session = select(messages.c.place).where(messages.c.user_id == user_id, messages.c.session_id == session_id)
    starts = select(passages.c.place, passages.c.start).where(_OF_USER, passages.c.place.in_(in_session))
    newest = starts.order_by(passages.c.place.desc(), passages.c.start.desc()).limit(1)
    if not (last := connection.execute(newest, {"user": user_id}).first()):
        return None
    there = delete(passages).where(_OF_USER, passages.c.place == last.place, passages.c.start == last.start)
    connection.execute(there, {"user": user_id})
    return last.place, last.start


def changed(connection: Connection, user_id: str, seen: int) -> Sequence[Any]:
    """Rows of place, start, stop, more, terms, vector and tags, written after the sequence `seen`."""
    return _CHANGED.rows(connection, {"user": user_id, "seen": seen})


def between(connection: Connection, user_id: str, first_place: int, last_place: int) -> Sequence[Any]:
    """The same rows, of the messages at those places and between them, in order."""
    return _BETWEEN.rows(connection, {"user": user_id, "first": first_place, "last": last_place})


def vectors(connection: Connection, user_id: str, at_once: int) -> Iterator[Sequence[Any]]:
    """Rows of place, length and vector."""
    query = select(passages.c.place, passages.c.stop - passages.c.start, passages.c.vector).where(_OF_USER)
    return connection.execute(query, {"user": user_id}).partitions(at_once)


def waiting(connection: Connection, user_id: str, lowest_rank: int, first_place: int, most: int) -> list[Waiting]:
    """Rank by rank, and the newest first."""
    rows = _NEWEST_WAITING.rows(connection, {"user": user_id, "rank": lowest_rank, "first": first_place, "most": most})
    return [Waiting(spans(*where), sequence) for *where, sequence in rows]


def count_waiting(connection: Connection, user_id: str | None) -> dict[str, int]:
    if user_id is None:
        return dict(connection.execute(_COUNT_WAITING).all())
    return dict(_COUNT_USERS_WAITING.rows(connection, {"user": user_id}))


def untagged(connection: Connection, user_id: str, most: int) -> list[tuple[Waiting, bytes]]:
    """Passages that were embedded before there were tags, with their vectors.

    They are tagged from the newest back, so the oldest tells at no cost whether any is left.
    """
    if not any(is_untagged for (is_untagged,) in _OLDEST_IS_UNTAGGED.rows(connection, {"user": user_id})):
        return []
    rows = connection.execute(_NEWEST_UNTAGGED, {"user": user_id, "most": most})
    return [(Waiting(spans(*where), sequence), vector) for *where, sequence, vector in rows]


def set_vectors(
    connection: Connection, user_id: str, sequence: int, done: Sequence[tuple[Waiting, bytes, bytes]]
) -> None:
    """Gives each its vector and tags. Skips passages that were erased, replaced or embedded in the meantime."""
    rows = [_tagged(user_id, each, tags) | {"embedded": vector, "now": sequence} for each, vector, tags in done]
    _SET_VECTOR.run_each(connection, rows)


def set_tags(connection: Connection, user_id: str, done: Iterable[tuple[Waiting, bytes]]) -> None:
    """Readers needn't hear of it, since they work out the tags that they find missing."""
    connection.execute(_SET, [_tagged(user_id, each, tags) for each, tags in done])


def _tagged(user_id: str, waiting: Waiting, tags: bytes) -> dict[str, Any]:
    place, start, _ = waiting.spans[0]
    return {"user": user_id, "at": place, "begins": start, "was": waiting.sequence, "tagged": tags}
