"""Reads an index from the store, whole or only what has changed."""

from rawrag.index.user_index import Index
from rawrag.store import changes, log, passages
from rawrag.store.database import Connection
from rawrag.store.log import StoredMessage
from rawrag.store.users import State
from rawrag.write.indexer import Indexer

AT_ONCE = 300  # messages, so that the rows of a long history are never all in memory
MOST_REVISED, MOST_DEAD = 64, 0.1  # messages at once, and the share of an index; past either it is loaded afresh


def loaded(connection: Connection, user_id: str, state: State) -> Index:
    index = Index(state.epoch, state.indexer)
    pages = log.pages(connection, user_id, AT_ONCE)
    index.load((page, passages.between(connection, user_id, page[0].place, page[-1].place)) for page in pages)
    index.sequence = state.sequence
    return index


def caught_up(index: Index, connection: Connection, user_id: str, state: State) -> Index | None:
    """None where it is better loaded afresh, or must be."""
    last = next((record for record in reversed(index.records) if record.id), None)
    if not last or index.sequence > state.sequence or index.indexer != state.indexer:
        return None
    written = changes.written(connection, user_id, index.sequence, last.place)
    new = [record for place, record in written.items() if place > index.places[-1]]
    changed: dict[int, StoredMessage | None] = {}
    if index.epoch != state.epoch:
        changed = {place: each for place, each in written.items() if each.sequence > index.sequence}
        changed |= dict.fromkeys(changes.erased(connection, user_id, index.sequence))
        changed = {place: each for place, each in changed.items() if _id_at(index, place)}
        if Indexer.of(state.indexer).chunker.crosses_messages or not 0 < len(changed) <= MOST_REVISED:
            return None
    # If what is known differs in a way that no change accounts for, the store was restored from a backup.
    if last.place not in changed and written.get(last.place) != last:
        return None
    if any(each and each.id != _id_at(index, place) for place, each in changed.items()):
        return None
    rows = [row for row in passages.changed(connection, user_id, index.sequence) if row[0] not in changed]
    if changed:
        kept = sorted(place for place, each in changed.items() if each)
        index = index.revised(
            state.epoch, changed, [row for at in kept for row in passages.between(connection, user_id, at, at)]
        )
    try:
        index.extend(state.sequence, new, rows)
    except KeyError:  # a passage was made again: by a reindex, or after a crash lost its vector
        return None
    return index if index.dead <= MOST_DEAD * index.size else None


def _id_at(index: Index, place: int) -> str:
    position = index.position(place)
    return index.records[position].id if index.places[position : position + 1] == [place] else ""
