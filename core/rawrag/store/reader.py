"""One user's rows, for the code above `Memory`, which knows no SQL."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection

from rawrag.store import log, passages, threads, users, uses
from rawrag.store.filters import Filters, matching
from rawrag.store.log import StoredMessage


class Reader:
    def __init__(self, connection: Connection, user_id: str) -> None:
        self.connection, self.user_id = connection, user_id

    def by_id(self, ids: Sequence[str]) -> list[StoredMessage]:
        return log.by_id(self.connection, self.user_id, ids)

    def by_place(self, places: Sequence[int]) -> list[StoredMessage]:
        return log.by_place(self.connection, self.user_id, places)

    def pages(self) -> Iterator[list[StoredMessage]]:
        return log.pages(self.connection, self.user_id)

    def matching(self, filters: Filters) -> list[int]:
        return matching(self.connection, self.user_id, filters)

    def erased_among(self, ids: Sequence[str]) -> set[str]:
        return log.erased_among(self.connection, self.user_id, ids)

    def all_erased(self) -> list[str]:
        return log.all_erased(self.connection, self.user_id)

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

    def last_id_up_to(self, session_id: str, place: int) -> str | None:
        return threads.last_id_up_to(self.connection, self.user_id, session_id, place)
