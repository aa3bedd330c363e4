"""Links imported messages to the repeats, fixes and summaries that took their place, which an export lists later."""

from collections import defaultdict
from collections.abc import Sequence

from rawrag.messages import kind_of
from rawrag.store import archive, log, users
from rawrag.store.log import StoredMessage
from rawrag.transfer.entries import Bookkeeping, ImportedMessage
from rawrag.write.writer import Writer


class ArchiveLinks:
    """An erasure reaches a summary only through these links, so one whose sources can't all be linked isn't stored."""

    def __init__(self) -> None:
        self._waiting: defaultdict[str, list[tuple[int, Bookkeeping]]] = defaultdict(list)  # by the keeper's id
        self._live: set[int] = set()  # those of the waiting that this store had, outside its archive
        self._tainted: set[str] = set()

    @property
    def are_waiting(self) -> bool:
        return bool(self._waiting)

    def note_new(self, record: StoredMessage, known: Bookkeeping) -> None:
        if known.keeper and record.archived_at is not None and record.folded_into is None:
            self._waiting[known.keeper].append((record.place, known))

    def note_stored(self, writer: Writer, place: int, known: Bookkeeping, is_same: bool) -> None:
        if not known.keeper:
            return
        [record] = writer.by_place([place])
        if not is_same or record.pin or record.folded_into is not None:
            self.taint(known)
            return
        self._waiting[known.keeper].append((place, known))
        if record.archived_at is None:
            self._live.add(place)

    def taint(self, known: Bookkeeping) -> None:
        if known.folded_into:
            self._tainted.add(known.folded_into)

    def is_tainted(self, said: ImportedMessage) -> bool:
        return said.id in self._tainted and kind_of(said.message.role) == "summary"

    def link(self, writer: Writer, batch: Sequence[ImportedMessage]) -> None:
        named = {id for said in batch for id in (said.id, said.bookkeeping and said.bookkeeping.keeper) if id}
        self._link(writer, sorted(named & self._waiting.keys()))

    def finish(self, writer: Writer) -> None:
        """What stood for the rest is not in the store, so they come back from the archive."""
        self._link(writer, list(self._waiting))
        orphans = [place for waiting in self._waiting.values() for place, _ in waiting]
        log.change(writer.connection, writer.user_id, orphans, archived_at=None)
        users.renew_epoch(writer.connection, writer.user_id)

    def _link(self, writer: Writer, ids: list[str]) -> None:
        for keeper in (keepers := writer.by_id(ids)):
            alike = defaultdict(list)
            for place, known in self._waiting.pop(keeper.id):
                if place not in self._live or archive.is_summary(keeper):
                    link = keeper.place if known.folded_into else archive.superseded_by(keeper.place)
                    alike[link, known.archived_at].append(place)
            for (link, since), places in alike.items():
                log.change(writer.connection, writer.user_id, places, folded_into=link, archived_at=since)
        if keepers:
            users.renew_epoch(writer.connection, writer.user_id)
