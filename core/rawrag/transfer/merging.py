"""Adds a file's entries to what the store holds of one user. No stored text is ever changed or erased."""

from collections.abc import Sequence
from datetime import UTC, datetime

from rawrag.memory import Memory
from rawrag.store import archive, log, threads, users, uses
from rawrag.store.log import StoredMessage
from rawrag.transfer.entries import Bookkeeping, Entry, Erased, ImportedMessage, Regrets, Window
from rawrag.transfer.naming import digest
from rawrag.transfer.summary import Summary
from rawrag.write.writer import Writer


class Merge:
    def __init__(self, memory: Memory, user_id: str, summary: Summary, include_forgotten: bool) -> None:
        self._memory, self._user_id, self._summary = memory, user_id, summary
        self._include_forgotten = include_forgotten
        self._unlinked: dict[
            str, list[tuple[int, bool]]
        ] = {}  # by a keeper yet to come: places, and whether each folds
        self._tainted: set[str] = set()  # the ids that stand for something forgotten

    def store(self, entries: Sequence[Entry]) -> None:
        """In one transaction, so that an erasure can't slip between the check and the write."""
        said = [entry for entry in entries if isinstance(entry, ImportedMessage)]
        with self._memory.writing(self._user_id, len(said)) as writer:
            self._add(writer, said)
            self._mark_erased(writer, [entry.id for entry in entries if isinstance(entry, Erased)])
            for regrets in (entry.regrets for entry in entries if isinstance(entry, Regrets)):
                users.raise_regrets(writer.connection, self._user_id, regrets)
            for window in (entry for entry in entries if isinstance(entry, Window)):
                self._set_window(writer, window)

    def finish(self) -> None:
        """What stood for these is not in the store, so they come back from the archive."""
        if self._unlinked:
            with self._memory.writing(self._user_id) as writer:
                self._link(writer, list(self._unlinked))
                orphans = [place for places in self._unlinked.values() for place, _ in places]
                log.change(writer.connection, self._user_id, orphans, archived_at=None)
                users.renew_epoch(writer.connection, self._user_id)

    def _add(self, writer: Writer, batch: list[ImportedMessage]) -> None:
        # Files number their messages from 1 again and again, so each has a second id for when its own is taken.
        spares = [digest(said.id, said.message.session_id, said.message.content) for said in batch]
        ids = [*(said.id for said in batch), *spares]
        stored = {record.id: record for record in writer.by_id(ids)}
        erased = writer.erased_among(ids)
        now, new, used = datetime.now(UTC), [], {}
        for said, spare in zip(batch, spares, strict=True):
            bookkeeping = said.bookkeeping or Bookkeeping()
            record = _record(said, bookkeeping, self._user_id, writer.next_place, now)
            if spare in stored or (said.id in stored and not _is_same(stored[said.id], said)):
                record = record._replace(id=spare)
            if old := stored.get(record.id):
                self._count_stored(old, record)
                record = old
            elif self._stays_forgotten(record, bookkeeping, erased):
                self._summary.forgotten += 1
                continue
            else:
                stored[record.id] = record
                writer.next_place += 1
                new.append(record)
                self._summary.undated += said.message.created_at is None
                if bookkeeping.uses and bookkeeping.last_used_at is not None:
                    used[record.place] = bookkeeping.uses, bookkeeping.last_used_at
            if bookkeeping.keeper and record.archived_at is not None and record.folded_into is None:
                self._unlinked.setdefault(bookkeeping.keeper, []).append((record.place, bool(bookkeeping.folded_into)))
        if new:
            log.unmark_erased(writer.connection, self._user_id, [record.id for record in new if record.id in erased])
            writer.append(new)
            self._summary.stored += len(new)
        uses.put(writer.connection, self._user_id, used)
        keepers = {*ids, *(said.bookkeeping.keeper for said in batch if said.bookkeeping and said.bookkeeping.keeper)}
        self._link(writer, [id for id in keepers if id in self._unlinked])

    def _count_stored(self, old: StoredMessage, new: StoredMessage) -> None:
        if old.content == new.content:
            self._summary.already_stored += 1
        else:
            self._summary.skipped["stored with other text, which was kept"] += 1

    def _stays_forgotten(self, record: StoredMessage, bookkeeping: Bookkeeping, erased: set[str]) -> bool:
        """A summary goes with any of its sources, which an export lists before it."""
        if self._include_forgotten:
            return False
        is_tainted = record.id in self._tainted
        if bookkeeping.folded_into and (is_tainted or record.id in erased):
            self._tainted.add(bookkeeping.folded_into)
        return record.id in erased or (is_tainted and archive.is_summary(record))

    def _link(self, writer: Writer, ids: list[str]) -> None:
        keepers = writer.by_id(ids)
        for keeper in keepers:
            waiting = self._unlinked.pop(keeper.id)
            for folds, link in ((True, keeper.place), (False, archive.superseded_by(keeper.place))):
                places = [place for place, is_folded in waiting if is_folded == folds]
                log.change(writer.connection, self._user_id, places, folded_into=link)
        if keepers:
            users.renew_epoch(writer.connection, self._user_id)

    def _set_window(self, writer: Writer, window: Window) -> None:
        if writer.mark(window.session_id) == threads.Mark():
            records = writer.by_id([window.after or "", *window.kept])
            places = {record.id: record.place for record in records}
            mark = threads.Mark(places.get(window.after or "", 0), tuple(places.get(id, 0) for id in window.kept))
            threads.set_mark(writer.database, writer.connection, self._user_id, window.session_id, mark)

    def _mark_erased(self, writer: Writer, ids: list[str]) -> None:
        held = {record.id for record in writer.by_id(ids)}
        self._summary.left_out["erasures of messages that this store holds, and keeps"] += len(held)
        marks = [id for id in ids if id not in held]
        log.mark_erased(writer.database, writer.connection, self._user_id, marks)
        self._summary.erasures += len(marks)


def _record(said: ImportedMessage, bookkeeping: Bookkeeping, user_id: str, place: int, now: datetime) -> StoredMessage:
    record = StoredMessage.of(said.message, place, now)
    return record._replace(
        user_id=user_id,
        utc_offset=None if bookkeeping.dated_by_store else record.utc_offset,
        pin=bookkeeping.pin,
        archived_at=bookkeeping.archived_at,
        folded_into=archive.RETIRED if bookkeeping.retired and bookkeeping.archived_at is not None else None,
    )


def _is_same(stored: StoredMessage, said: ImportedMessage) -> bool:
    """Whether two with one id are one message, perhaps edited, or copied when its conversation was branched."""
    message = said.message
    same_date = message.created_at is not None and log.instant(message.created_at) == stored.created_at
    if stored.session_id != (message.session_id or ""):
        return same_date and stored.content == message.content
    has_a_home = bool(message.session_id or message.user_id)
    return stored.content == message.content or (has_a_home and (same_date or message.created_at is None))
