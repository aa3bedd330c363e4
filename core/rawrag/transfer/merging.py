"""Adds a file's entries to what the store holds of one user. Only what an earlier import misread is changed."""

from collections.abc import Sequence
from datetime import UTC, datetime

from rawrag.memory import Memory
from rawrag.store import archive, log, threads, tombstones, users, uses
from rawrag.store.log import StoredMessage
from rawrag.store.tombstones import Tombstone, session_key
from rawrag.text.digests import digest
from rawrag.text.roles import CUSTOM_INSTRUCTIONS, FACT
from rawrag.transfer import mending
from rawrag.transfer.archive_links import ArchiveLinks
from rawrag.transfer.entries import Bookkeeping, Entry, Erased, ImportedMessage, Regrets, Window
from rawrag.transfer.matching import Copies, Matcher
from rawrag.transfer.summary import Summary
from rawrag.transfer.withholding import Withholding
from rawrag.write.identity import free_id
from rawrag.write.ledger import LONG_ID, Ledger, Node, ledgers
from rawrag.write.writer import Writer


class Merge:
    def __init__(self, memory: Memory, user_id: str, summary: Summary, copies: Copies, include_forgotten: bool) -> None:
        self._memory, self._user_id, self._summary = memory, user_id, summary
        self._include_forgotten = include_forgotten
        self._matcher, self._links, self._withholding = Matcher(copies), ArchiveLinks(), Withholding()
        self._said_once: set[str] = set()

    def store(self, entries: Sequence[Entry]) -> None:
        """In one transaction, so that an erasure can't slip between the check and the write."""
        said = [entry for entry in entries if isinstance(entry, ImportedMessage)]
        self._summary.mended += mending.mend(self._memory, self._user_id, entries)
        with self._memory.writing(self._user_id, len(entries)) as writer:
            self._new: dict[str, StoredMessage] = {}
            self._buried: dict[tuple[str, str], Tombstone] = {}
            self._uses: uses.Uses = {}
            self._marks: list[str] = []
            with ledgers.current(writer) as ledger:
                nodes = self._matcher.match(ledger, writer, said)
                found = zip(nodes, self._withholding.withheld(said, nodes), strict=True)
                for entry in entries:
                    if isinstance(entry, ImportedMessage):
                        self._take(writer, ledger, entry, *next(found))
                    elif isinstance(entry, Erased):
                        self._take_erased(writer, ledger, entry)
            self._drop_titles(writer, said)
            writer.append(list(self._new.values()))
            writer.bury(list(self._buried.values()))
            tombstones.put_format_1(writer.database, writer.connection, self._user_id, self._marks)
            uses.put(writer.connection, self._user_id, {} if writer.erasures else self._uses)
            self._links.link(writer, said)
            for entry in entries:
                if isinstance(entry, Regrets):
                    users.raise_regrets(writer.connection, self._user_id, entry.regrets)
                elif isinstance(entry, Window):
                    _set_window(writer, entry)

    def finish(self) -> None:
        if self._links.are_waiting:
            with self._memory.writing(self._user_id) as writer:
                self._links.finish(writer)

    def _take(
        self, writer: Writer, ledger: Ledger, said: ImportedMessage, node: Node | None, is_withheld: bool
    ) -> None:
        summary, known = self._summary, said.bookkeeping or Bookkeeping()
        if said.once and said.message.content in self._said_once:
            summary.skipped["repeats of custom instructions and saved facts"] += 1
            return
        if said.once and (node or not is_withheld or self._include_forgotten):
            self._said_once.add(said.message.content)
        place = node.place if node else 0
        if node and not node.erased:
            if is_same := node.digest == digest(said.message.content):
                summary.already_stored += 1
            else:
                summary.skipped["stored with other text, which was kept"] += 1
            self._links.note_stored(writer, place, known, is_same)
        elif (twin := self._new.get(said.id or "")) and _is_a_copy(twin, said):
            place = twin.place
            summary.already_stored += 1
        elif (node or is_withheld or self._links.is_tainted(said)) and not self._include_forgotten:
            self._links.taint(known)
            summary.forgotten += 1
        else:
            record = self._record(writer, ledger, said)
            self._new[record.id], place = record, record.place
            self._links.note_new(record, known)
            summary.stored += 1
            summary.undated += said.message.created_at is None
            if known.uses and known.last_used_at is not None:
                self._uses[place] = known.uses, known.last_used_at
        if not _stands_alone(said) and (place or node) and not (said.once and node):
            self._matcher.last[said.origin] = place

    def _drop_titles(self, writer: Writer, batch: Sequence[ImportedMessage]) -> None:
        """0.1.0 left a chat's title on what remained of it."""
        chats = {
            each.message.session_id: each.message.metadata
            for each in batch
            if _has_a_title(each) and not each.bookkeeping
        }
        for session_id in self._withholding.untitled.intersection(chats):
            log.drop_title(writer.connection, self._user_id, session_id, log.metadata_text(chats[session_id]) or "")
            users.renew_epoch(writer.connection, self._user_id)

    def _record(self, writer: Writer, ledger: Ledger, said: ImportedMessage) -> StoredMessage:
        record = StoredMessage.of(said.message, writer.take_place(), datetime.now(UTC))
        session_id = self._matcher.session_of(said.origin)
        record = record._replace(
            user_id=self._user_id, session_id=session_id, id=free_id(ledger, said.id, session_id, self._new)
        )
        is_touched = session_id in self._withholding.untitled or (
            not said.bookkeeping and ledger.has_erasures(session_id)
        )
        if is_touched and _has_a_title(said):
            record = record._replace(metadata=None)
        if not (known := said.bookkeeping):
            if _stands_alone(said):
                return record._replace(parent=0)
            # Several agents' messages may interleave, and the ledger tells which answers which.
            return record._replace(parent=None if record.agent_id else self._matcher.last.get(said.origin, 0))
        return record._replace(
            utc_offset=None if known.dated_by_store else record.utc_offset,
            pin=known.pin,
            archived_at=known.archived_at,
            folded_into=archive.RETIRED if known.retired and known.archived_at is not None else None,
            parent=self._place_of(ledger, known.follows, session_id),
            interim=int(known.interim),
            abandoned=int(known.abandoned),
            edited=int(known.edited),
            former=known.former,
        )

    def _take_erased(self, writer: Writer, ledger: Ledger, erased: Erased) -> None:
        tombstone, held = erased.tombstone, self._new.get(erased.id) or ledger.live.get(erased.id)
        if held and (
            not tombstone or session_key(held.session_id) == tombstone.session_id or len(erased.id) >= LONG_ID
        ):
            self._summary.left_out["erasures of messages that this store holds, and keeps"] += 1
            return
        self._summary.erasures += 1
        if not tombstone:
            self._marks.append(erased.id)
        elif not ledger.tombstone(tombstone.session_id, erased.id):
            parent = self._place_of(ledger, erased.follows, tombstone.session_id)
            self._buried[tombstone.session_id, erased.id] = tombstone._replace(place=writer.take_place(), parent=parent)

    def _place_of(self, ledger: Ledger, id: str | None, session_id: str) -> int | None:
        if not id:
            return None if id is None else 0
        erased = self._buried.get((session := session_key(session_id), id)) or ledger.tombstone(session, id)
        held = self._new.get(id) or ledger.live.get(id)
        found = held if held and session_key(held.session_id) == session else erased or held
        return found.place if found else None


def _has_a_title(said: ImportedMessage) -> bool:
    return bool(said.message.session_id) and (said.message.metadata or {}).keys() == {"title"}


def _stands_alone(said: ImportedMessage) -> bool:
    """Only a fact that was saved in the course of a chat is part of an exchange."""
    return said.message.role == CUSTOM_INSTRUCTIONS or bool(said.message.role == FACT and said.id and not said.once)


def _is_a_copy(stored: StoredMessage, said: ImportedMessage) -> bool:
    """Of a message with its id earlier in the batch, as when its conversation was branched."""
    is_sure = len(stored.id) >= LONG_ID or stored.session_id == (said.message.session_id or "")
    return stored.content == said.message.content and (is_sure or stored.said_at() == said.message.created_at)


def _set_window(writer: Writer, window: Window) -> None:
    if writer.mark(window.session_id) == threads.Mark():
        places = {record.id: record.place for record in writer.by_id([window.after or "", *window.kept])}
        mark = threads.Mark(places.get(window.after or "", 0), tuple(places.get(id, 0) for id in window.kept))
        threads.set_mark(writer.database, writer.connection, writer.user_id, window.session_id, mark)
