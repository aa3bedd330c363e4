"""The links between archived messages and what stands for them."""

from collections.abc import Sequence

from sqlalchemy import Connection, select, update

from rawrag.messages import kind_of
from rawrag.store import log
from rawrag.store.database import in_groups
from rawrag.store.schema import messages


def summaries_of(connection: Connection, user_id: str, places: Sequence[int]) -> list[int]:
    """The summaries made from these messages, and those made from the summaries in turn."""
    found: list[int] = []
    seen = set(places)
    while places:
        links = (
            select(messages.c.folded_into).where(messages.c.user_id == user_id, messages.c.place.in_(group))
            for group in in_groups(places)
        )
        keepers = {keeper for query in links for keeper in connection.scalars(query) if keeper is not None} - seen
        seen |= keepers
        places = sorted(keepers)
        found += [
            record.place for record in log.by_place(connection, user_id, places) if kind_of(record.role) == "summary"
        ]
    return found


def release(connection: Connection, user_id: str, keepers: Sequence[int]) -> None:
    """Brings back the messages that these stood for."""
    for group in in_groups(keepers):
        folded = update(messages).where(messages.c.user_id == user_id, messages.c.folded_into.in_(group))
        connection.execute(folded.values(folded_into=None, archived_at=None))
