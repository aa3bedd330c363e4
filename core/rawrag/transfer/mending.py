"""Brings what 0.1.0 imported up to what is read now: its readers lost names, kept reasoning and misdated replies."""

from collections.abc import Iterator, Sequence

from rawrag.memory import Memory
from rawrag.store import log, users
from rawrag.store.log import StoredMessage
from rawrag.store.reader import Reader
from rawrag.transfer.entries import Entry, ImportedMessage, Obsolete
from rawrag.write.writer import Writer

Change = tuple[StoredMessage, StoredMessage | None]  # a stored row, and what is to take its place


def mend(memory: Memory, user_id: str, entries: Sequence[Entry]) -> int:
    """Gives how many stored messages it changed or removed. A text that anyone has edited stays as it is."""
    if not (changed := [each for each in entries if isinstance(each, ImportedMessage | Obsolete) and _differs(each)]):
        return 0
    with memory.writing(user_id) as writer:
        changes = list(dict(_changes(writer, changed)).items())
        _apply(writer, changes)
    return len(changes)


def _differs(entry: ImportedMessage | Obsolete) -> bool:
    if not entry.old or isinstance(entry, Obsolete):
        return bool(entry.old and entry.old.text)
    return (entry.old.text, entry.old.date) != (entry.message.content, entry.message.created_at)


def _changes(reader: Reader, entries: Sequence[ImportedMessage | Obsolete]) -> Iterator[Change]:
    stored = {row.id: row for row in reader.by_id([id for entry in entries if entry.old for id in entry.old.ids])}
    for entry, old in ((entry, entry.old) for entry in entries if entry.old):
        for row in filter(None, map(stored.get, old.ids)):
            if row.session_id != (old.session_id or "") or (old.date and row.created_at != log.instant(old.date)):
                continue
            is_untouched = row.content == old.text and not row.edited
            if isinstance(entry, Obsolete):
                yield from [(row, None)] if is_untouched and not row.pin else []
                continue
            message = entry.message
            new = row._replace(content=message.content, role=message.role) if is_untouched else row
            new = new._replace(created_at=log.instant(message.created_at)) if message.created_at else new
            yield from [(row, new)] if new != row else []


def _apply(writer: Writer, changes: Sequence[Change]) -> None:
    for old, new in changes:
        if new and new.created_at != old.created_at:
            log.change(writer.connection, writer.user_id, [old.place], created_at=new.created_at)
            users.renew_epoch(writer.connection, writer.user_id)
    writer.replace([(old, new) for old, new in changes if new and new.content != old.content], by_caller=True)
    writer.erase([old.place for old, new in changes if not new])
