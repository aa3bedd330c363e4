"""Adds a file's entries to what the store holds of one user. No stored text is ever changed or erased."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import update

from rawrag.memory import Memory
from rawrag.store import archive, log, schema, threads, users
from rawrag.store.log import Record
from rawrag.transfer.entries import Entry, Erased, Regrets, Said, Upkeep, Window
from rawrag.transfer.naming import digest
from rawrag.transfer.summary import Summary
from rawrag.writer import Writer, writing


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
        said = [entry for entry in entries if isinstance(entry, Said)]
        with writing(self._memory.database, self._memory.recipe, self._user_id, len(said)) as writer:
            self._add(writer, said)
            self._mark_erased(writer, [entry.id for entry in entries if isinstance(entry, Erased)])
            for regrets in (entry.regrets for entry in entries if isinstance(entry, Regrets)):
                fewer = update(schema.users).filter_by(user_id=self._user_id).where(schema.users.c.regrets < regrets)
                writer.connection.execute(fewer.values(regrets=regrets))
            for window in (entry for entry in entries if isinstance(entry, Window)):
                self._set_window(writer, window)

    def finish(self) -> None:
        """What stood for these is not in the store, so they come back from the archive."""
        if self._unlinked:
            with writing(self._memory.database, self._memory.recipe, self._user_id) as writer:
                self._link(writer, list(self._unlinked))
                orphans = [place for places in self._unlinked.values() for place, _ in places]
                log.change(writer.connection, self._user_id, orphans, archived_at=None)
                users.renew_epoch(writer.connection, self._user_id)

    def _add(self, writer: Writer, batch: list[Said]) -> None:
        # Files number their messages from 1 again and again, so each has a second id for when its own is taken.
        spares = [digest(said.id, said.message.session_id, said.message.content) for said in batch]
        ids = [*(said.id for said in batch), *spares]
        stored = {record.id: record for record in log.by_id(writer.connection, self._user_id, ids)}
        erased = log.erased_among(writer.connection, self._user_id, ids)
        now, new, uses = datetime.now(UTC), [], []
        for said, spare in zip(batch, spares, strict=True):
            upkeep = said.upkeep or Upkeep()
            record = _record(said, upkeep, self._user_id, writer.next_place, now)
            if spare in stored or (said.id in stored and not _is_same(stored[said.id], said)):
                record = record._replace(id=spare)
            if old := stored.get(record.id):
                self._count_stored(old, record)
                record = old
            elif self._stays_forgotten(record, upkeep, erased):
                self._summary.forgotten += 1
                continue
            else:
                stored[record.id] = record
                writer.next_place += 1
                new.append(record)
                self._summary.undated += said.message.created_at is None
                if upkeep.uses and upkeep.last_used_at is not None:
                    counts = {"times": upkeep.uses, "last_used_at": upkeep.last_used_at}
                    uses.append({"user_id": self._user_id, "place": record.place, **counts})
            if upkeep.keeper and record.archived_at is not None and record.folded_into is None:
                self._unlinked.setdefault(upkeep.keeper, []).append((record.place, bool(upkeep.folded_into)))
        if new:
            log.unmark_erased(writer.connection, self._user_id, [record.id for record in new if record.id in erased])
            writer.append(new)
            self._summary.stored += len(new)
        if uses:
            writer.connection.execute(schema.uses.insert(), uses)
        keepers = {*ids, *(said.upkeep.keeper for said in batch if said.upkeep and said.upkeep.keeper)}
        self._link(writer, [id for id in keepers if id in self._unlinked])

    def _count_stored(self, old: Record, new: Record) -> None:
        if old.content == new.content:
            self._summary.already_stored += 1
        else:
            self._summary.skipped["stored with other text, which was kept"] += 1

    def _stays_forgotten(self, record: Record, upkeep: Upkeep, erased: set[str]) -> bool:
        """A summary goes with any of its sources, which an export lists before it."""
        if self._include_forgotten:
            return False
        is_tainted = record.id in self._tainted
        if upkeep.folded_into and (is_tainted or record.id in erased):
            self._tainted.add(upkeep.folded_into)
        return record.id in erased or (is_tainted and archive.is_summary(record))

    def _link(self, writer: Writer, ids: list[str]) -> None:
        keepers = log.by_id(writer.connection, self._user_id, ids)
        for keeper in keepers:
            waiting = self._unlinked.pop(keeper.id)
            for folds, link in ((True, keeper.place), (False, archive.superseded_by(keeper.place))):
                places = [place for place, is_folded in waiting if is_folded == folds]
                log.change(writer.connection, self._user_id, places, folded_into=link)
        if keepers:
            users.renew_epoch(writer.connection, self._user_id)

    def _set_window(self, writer: Writer, window: Window) -> None:
        if threads.mark(writer.connection, self._user_id, window.session_id) == threads.Mark():
            records = log.by_id(writer.connection, self._user_id, [window.after or "", *window.kept])
            places = {record.id: record.place for record in records}
            mark = threads.Mark(places.get(window.after or "", 0), tuple(places.get(id, 0) for id in window.kept))
            threads.set_mark(writer.database, writer.connection, self._user_id, window.session_id, mark)

    def _mark_erased(self, writer: Writer, ids: list[str]) -> None:
        held = {record.id for record in log.by_id(writer.connection, self._user_id, ids)}
        self._summary.left_out["erasures of messages that this store holds, and keeps"] += len(held)
        if marks := [{"user_id": self._user_id, "id": id} for id in ids if id not in held]:
            writer.connection.execute(writer.database.insert(schema.erased).on_conflict_do_nothing(), marks)
            self._summary.erasures += len(marks)


def _record(said: Said, upkeep: Upkeep, user_id: str, place: int, now: datetime) -> Record:
    record = Record.of(said.message, place, now)
    return record._replace(
        user_id=user_id,
        utc_offset=None if upkeep.dated_by_store else record.utc_offset,
        pin=upkeep.pin,
        archived_at=upkeep.archived_at,
        folded_into=archive.RETIRED if upkeep.retired and upkeep.archived_at is not None else None,
    )


def _is_same(stored: Record, said: Said) -> bool:
    """Whether two with one id are one message, perhaps edited, or copied when its conversation was branched."""
    message = said.message
    same_date = message.created_at is not None and log.instant(message.created_at) == stored.created_at
    if stored.session_id != (message.session_id or ""):
        return same_date and stored.content == message.content
    has_a_home = bool(message.session_id or message.user_id)
    return stored.content == message.content or (has_a_home and (same_date or message.created_at is None))
