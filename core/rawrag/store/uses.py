"""When and how often messages were recalled. Buffered, so that recall stays a read."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import BigInteger, Connection, bindparam, case, delete, select

from rawrag.policy import DAY
from rawrag.store import schema, users
from rawrag.store.database import Database, in_groups
from rawrag.store.log import StoredMessage

Uses = dict[int, tuple[int, int]]
"""For a message's place: how often it was used, and when last."""


def stored(connection: Connection, user_id: str, places: Sequence[int] | None = None) -> Uses:
    table = schema.uses
    every = select(table.c.place, table.c.times, table.c.last_used_at).where(table.c.user_id == user_id)
    queries = [every] if places is None else [every.where(table.c.place.in_(group)) for group in in_groups(places)]
    return {place: (times, last) for query in queries for place, times, last in connection.execute(query)}


def put(connection: Connection, user_id: str, uses: Uses) -> None:
    """For messages that have no count yet."""
    if rows := [
        {"user_id": user_id, "place": at, "times": times, "last_used_at": last} for at, (times, last) in uses.items()
    ]:
        connection.execute(schema.uses.insert(), rows)


def drop(connection: Connection, user_id: str, places: Sequence[int] | None = None) -> None:
    every = delete(schema.uses).filter_by(user_id=user_id)
    for query in (
        [every] if places is None else [every.where(schema.uses.c.place.in_(group)) for group in in_groups(places)]
    ):
        connection.execute(query)


def usage(record: StoredMessage, folded: Sequence[StoredMessage], uses: Uses, now: int) -> tuple[float, int]:
    """Days since a message was last said or used, and how often it was used or said again, with all it stands for."""
    used = [uses[each.place] for each in (record, *folded) if each.place in uses]
    last = max([record.created_at, *(when for _, when in used)])
    return (now - last) / DAY, len(folded) + sum(times for times, _ in used)


class UseBuffer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._uses: dict[tuple[str, int], tuple[int, int]] = {}
        self._regrets: Counter[str] = Counter()
        table = schema.uses
        messages = schema.messages.c
        counts = (bindparam(name, type_=BigInteger) for name in ("count", "last"))
        # Selected from the messages, so that one erased since its recall leaves no row.
        used = select(messages.user_id, messages.place, *counts).where(
            messages.user_id == bindparam("user"), messages.place.in_(bindparam("places", expanding=True))
        )
        insert = database.insert(table).from_select(table.c.keys(), used)
        later = insert.excluded.last_used_at
        self._upsert = insert.on_conflict_do_update(
            index_elements=["user_id", "place"],
            set_={
                "times": table.c.times + insert.excluded.times,
                "last_used_at": case((later > table.c.last_used_at, later), else_=table.c.last_used_at),
            },
        )

    def record(self, messages: Iterable[tuple[str, int]], instant: int) -> None:
        """Counts one use of each (user, place)."""
        with self._lock:
            for key in messages:
                times, last = self._uses.get(key, (0, instant))
                self._uses[key] = times + 1, max(last, instant)

    def of(self, user_id: str, places: Sequence[int]) -> Uses:
        """The stored uses of these messages, with those that aren't written yet."""
        with self._database.read() as connection:
            uses = stored(connection, user_id, places)
        with self._lock:
            for place in set(places):
                if buffered := self._uses.get((user_id, place)):
                    times, last = uses.get(place, (0, buffered[1]))
                    uses[place] = times + buffered[0], max(last, buffered[1])
        return uses

    def regret(self, user_id: str) -> None:
        with self._lock:
            self._regrets[user_id] += 1

    def flush(self) -> None:
        with self._lock:
            uses, regrets = self._uses, self._regrets
            self._uses, self._regrets = {}, Counter()
        if not uses:
            return
        with self._database.write(durable=False) as connection:
            # In one order everywhere, so that two flushes can't deadlock.
            for user_id in sorted({user_id for user_id, _ in uses}):
                if connection.dialect.name != "sqlite":
                    connection.execute(select(schema.users.c.user_id).filter_by(user_id=user_id).with_for_update())
                if regrets[user_id]:
                    users.change(connection, user_id, regrets=schema.users.c.regrets + regrets[user_id])
            alike = defaultdict(list)  # all that one recall used takes one statement
            for (user_id, place), (times, last) in uses.items():
                alike[user_id, times, last].append(place)
            for (user_id, times, last), places in alike.items():
                for group in in_groups(places):
                    connection.execute(self._upsert, {"user": user_id, "count": times, "last": last, "places": group})
