"""One user's rows, for the code above `Memory`, which knows no SQL."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection

from rawrag.store import archive, log, passages, threads, tombstones, turns, users, uses
from rawrag.store.database import Database
from rawrag.store.filters import Filters, matching
from rawrag.store.log import StoredMessage
from rawrag.store.tombstones import Tombstone
from rawrag.store.turns import StoredTurn


class Reader:
    def __init__(self, database: Database, connection: Connection, user_id: str) -> None:
        self.database, self.connection, self.user_id = database, connection, user_id

    def by_id(self, ids: Sequence[str]) -> list[StoredMessage]:
        return log.by_id(self.connection, self.user_id, ids)

    def by_place(self, places: Sequence[int]) -> list[StoredMessage]:
        return log.by_place(self.connection, self.user_id, places)

    def pages(self) -> Iterator[list[StoredMessage]]:
        return log.pages(self.connection, self.user_id)

    def matching(self, filters: Filters) -> list[int]:
        return matching(self.connection, self.user_id, filters)

    def tombstones(self) -> list[Tombstone]:
        return tombstones.every(self.connection, self.user_id)

    def format_1_among(self, ids: Sequence[str]) -> set[str]:
        """Those of the ids that format 1 marked as erased."""
        return tombstones.format_1_among(self.connection, self.user_id, ids)

    def format_1_ids(self, prefix: str = "") -> list[str]:
        return tombstones.format_1_ids(self.connection, self.user_id, prefix)

    def standing_behind(self, keepers: Sequence[int]) -> list[StoredMessage]:
        return archive.standing_behind(self.connection, self.user_id, keepers)

    def turns(self, places: Sequence[int]) -> list[StoredTurn]:
        return turns.at(self.connection, self.user_id, places)

    def latest_turn(self, agent_id: str, places: Sequence[int]) -> StoredTurn | None:
        return turns.latest(self.connection, self.user_id, agent_id, places)

    def uses(self, places: Sequence[int]) -> uses.Uses:
        return uses.stored(self.connection, self.user_id, places)

    def regrets(self) -> int:
        return users.regrets(self.connection, self.user_id).get(self.user_id, 0)

    def waiting(self) -> int:
        """How many passages have no vector yet."""
        return passages.count_waiting(self.connection, self.user_id).get(self.user_id, 0)

    def mark(self, session_id: str) -> threads.Mark:
        return threads.mark(self.connection, self.user_id, session_id)

    def marked_sessions(self) -> list[str]:
        return threads.marked_sessions(self.connection, self.user_id)
