"""When and how often messages were recalled."""

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sqlalchemy import BigInteger, Connection, bindparam, case, delete, select

from rawrag.errors import StoreError
from rawrag.policy import DAY
from rawrag.store import log, schema, users
from rawrag.store.database import BusyError, Database, in_groups
from rawrag.store.log import StoredMessage
from rawrag.store.statements import Statement

RETRY_SECONDS = 0.5  # after another writer was in the way
PAUSE_SECONDS = 60  # after a failure: the store may be a read-only copy

_EARLIEST, _LATEST = (log.instant(datetime(*day, tzinfo=UTC)) for day in ((1000, 1, 1), (9000, 12, 31)))
_USER = select(schema.users.c.user_id).where(schema.users.c.user_id == bindparam("user"))
_LOCK_USER = {wait: Statement(_USER.with_for_update(skip_locked=not wait)) for wait in (True, False)}

Uses = dict[int, tuple[int, int]]
"""For a message's place: how often it was used, and when last."""


def bounded(instant: int) -> int:
    """A time that an import takes. A date at the edge of the allowed years may lie outside them in UTC."""
    return min(max(instant, _EARLIEST), _LATEST)


def stored(connection: Connection, user_id: str, places: Sequence[int] | None = None) -> Uses:
    table = schema.uses
    every = select(table.c.place, table.c.times, table.c.last_used_at).where(table.c.user_id == user_id)
    queries = [every] if places is None else [every.where(table.c.place.in_(group)) for group in in_groups(places)]
    return {place: (times, bounded(last)) for query in queries for place, times, last in connection.execute(query)}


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


@dataclass
class _Unsaved:
    uses: Uses = field(default_factory=dict)
    regrets: int = 0

    def add(self, other: "_Unsaved") -> None:
        self.regrets += other.regrets
        for place, (times, last) in other.uses.items():
            before, last_before = self.uses.get(place, (0, last))
            self.uses[place] = before + times, max(last, last_before)


class UseBuffer:
    """Saves uses at once, since another process may be about to consolidate, but never makes a recall wait for a lock.

    What can't be saved at once is kept, and tried again in the background.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.RLock()  # the garbage collector may close a Memory at any point of any thread
        self._unsaved: dict[str, _Unsaved] = defaultdict(_Unsaved)
        self._retry: threading.Timer | None = None
        self._paused_until = 0.0
        table = schema.uses
        messages = schema.messages.c
        counts = (bindparam(name, type_=BigInteger) for name in ("count", "last"))
        # Selected from the messages, so that one erased since its recall leaves no row.
        used = select(messages.user_id, messages.place, *counts).where(
            messages.user_id == bindparam("user"), messages.place.in_(bindparam("places", expanding=True))
        )
        insert = database.insert(table).from_select(table.c.keys(), used)
        later = insert.excluded.last_used_at
        upsert = insert.on_conflict_do_update(
            index_elements=["user_id", "place"],
            set_={
                "times": table.c.times + insert.excluded.times,
                "last_used_at": case((later > table.c.last_used_at, later), else_=table.c.last_used_at),
            },
        )
        self._upsert = Statement(upsert)

    def record(self, messages: Iterable[tuple[str, int]], instant: int) -> None:
        """Counts one use of each (user, place)."""
        used: dict[str, _Unsaved] = defaultdict(_Unsaved)
        for user_id, place in messages:
            used[user_id].uses[place] = 1, bounded(instant)
        for user_id, new in used.items():
            self._offer(user_id, new)

    def regret(self, user_id: str) -> None:
        self._offer(user_id, _Unsaved(regrets=1))

    def of(self, user_id: str, places: Sequence[int]) -> Uses:
        """The stored uses of these messages, with any of the user's that aren't saved yet."""
        with self._database.read() as connection:
            found = _Unsaved(stored(connection, user_id, places))
        with self._lock:
            found.add(self._unsaved.get(user_id) or _Unsaved())
        return found.uses

    def flush(self) -> None:
        """Saves what is left, and waits for the locks that this takes."""
        retry = self._retry
        if retry and retry is not threading.current_thread():
            retry.cancel()
            retry.join()
        for user_id, unsaved in self._take().items():
            self._save(user_id, unsaved, wait=True)

    def _take(self) -> dict[str, _Unsaved]:
        with self._lock:
            taken, self._unsaved, self._retry = self._unsaved, defaultdict(_Unsaved), None
        return taken

    def _offer(self, user_id: str, new: _Unsaved) -> None:
        if time.monotonic() >= self._paused_until:
            try:
                return self._save(user_id, new, wait=False)
            except BusyError:
                pass
            except StoreError:
                self._paused_until = time.monotonic() + PAUSE_SECONDS
        with self._lock:
            self._unsaved[user_id].add(new)
            if not (self._retry and self._retry.is_alive()):  # a fork leaves it behind
                retry = threading.Timer(RETRY_SECONDS, self._offer_again)
                retry.daemon = True
                with contextlib.suppress(RuntimeError):  # no thread starts once the program is ending
                    retry.start()
                    self._retry = retry

    def _offer_again(self) -> None:
        for user_id, unsaved in self._take().items():
            self._offer(user_id, unsaved)

    def _save(self, user_id: str, unsaved: _Unsaved, *, wait: bool) -> None:
        """One user at a time: whoever waited for one user's lock while holding another's would hold that one up."""
        alike = defaultdict(list)  # all that one recall used takes one statement
        for place, use in unsaved.uses.items():
            alike[use].append(place)
        with self._database.write(durable=False, wait=wait) as connection:
            user = {"user": user_id}
            locked = connection.dialect.name == "sqlite" or _LOCK_USER[wait].first(connection, user)
            if not locked and connection.scalar(_USER, user):
                raise BusyError("Another writer holds this user.")
            if unsaved.regrets:
                users.change(connection, user_id, regrets=schema.users.c.regrets + unsaved.regrets)
            for (times, last), places in alike.items():
                for group in in_groups(places):
                    self._upsert.run(connection, user | {"count": times, "last": last}, group)
