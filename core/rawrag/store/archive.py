"""The links between archived messages and what took their place.

An archived message's `folded_into` says why it is there:

    a place     the repeat or summary at that place stands for it
    -place      the fix at that place superseded it
    RETIRED     its agent was retired
    null        it went stale
"""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, func, select

from rawrag.messages import kind_of
from rawrag.store import log
from rawrag.store.database import in_groups
from rawrag.store.log import StoredMessage
from rawrag.store.schema import messages

RETIRED = 0  # places begin at 1

_SAVE = (
    log.changing(bindparam("user"))
    .where(messages.c.place == bindparam("at"))
    .values(archived_at=bindparam("since"), folded_into=bindparam("link"))
)


def superseded_by(place: int) -> int:
    return -place


def is_folded(record: StoredMessage) -> bool:
    return (record.folded_into or 0) > 0


def is_summary(record: StoredMessage) -> bool:
    return kind_of(record.role) == "summary"


def save(connection: Connection, records: Sequence[StoredMessage]) -> None:
    """Stores where these messages now stand. The caller holds the user's lock, and renews their epoch."""
    rows = [{"user": r.user_id, "at": r.place, "since": r.archived_at, "link": r.folded_into} for r in records]
    if rows:
        connection.execute(_SAVE, rows)


def summaries_of(connection: Connection, user_id: str, places: Sequence[int]) -> list[int]:
    """The summaries made from these messages, and those made from the summaries in turn."""
    found: list[int] = []
    seen = set(places)
    while places:
        folded = select(messages.c.folded_into).where(messages.c.user_id == user_id, messages.c.folded_into > 0)
        links = (folded.where(messages.c.place.in_(group)) for group in in_groups(places))
        keepers = {keeper for query in links for keeper in connection.scalars(query)} - seen
        seen |= keepers
        places = sorted(keepers)
        found += [record.place for record in log.by_place(connection, user_id, places) if is_summary(record)]
    return found


def release(connection: Connection, user_id: str, keepers: Sequence[int]) -> None:
    """Brings back the messages that these stood for or superseded."""
    for group in in_groups(keepers):
        linked = log.changing(user_id).where(func.abs(messages.c.folded_into).in_(group))
        connection.execute(linked.values(folded_into=None, archived_at=None))


def standing_behind(connection: Connection, user_id: str, keepers: Sequence[int]) -> list[StoredMessage]:
    """The messages for which these stand."""
    of_user = select(messages).where(messages.c.user_id == user_id)
    results = (connection.execute(of_user.where(messages.c.folded_into.in_(group))) for group in in_groups(keepers))
    return [StoredMessage.read(row) for result in results for row in result]


def count(connection: Connection, user_id: str) -> int:
    """How many of the user's messages are archived, summaries aside."""
    archived = (messages.c.user_id == user_id, messages.c.archived_at.is_not(None), messages.c.role != "summary")
    return connection.scalar(select(func.count()).where(*archived)) or 0
