"""When and how often messages were recalled. Buffered, so that recall stays a read."""

import threading
from collections import Counter
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, case, select

from rawrag.store import schema, users
from rawrag.store.database import Database, in_groups

Uses = dict[int, tuple[int, int]]
"""For a message's place: how often it was used, and when last."""


def stored(connection: Connection, user_id: str, places: Sequence[int] | None = None) -> Uses:
    table = schema.uses
    every = select(table.c.place, table.c.times, table.c.last_used_at).where(table.c.user_id == user_id)
    queries = [every] if places is None else [every.where(table.c.place.in_(group)) for group in in_groups(places)]
    return {place: (times, last) for query in queries for place, times, last in connection.execute(query)}


class UseBuffer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._uses: dict[tuple[str, int], tuple[int, int]] = {}
        self._regrets: Counter[str] = Counter()
        table = schema.uses
        insert = database.insert(table)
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
            rows = [
                {"user_id": user_id, "place": place, "times": times, "last_used_at": last}
                for (user_id, place), (times, last) in uses.items()
            ]
            connection.execute(self._upsert, rows)
