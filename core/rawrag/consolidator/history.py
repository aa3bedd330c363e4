"""One user's log as the consolidator reads it: exchanges, with the words and the vector of each side."""

from collections.abc import Hashable, Sequence

import numpy as np

from rawrag.consolidator import wording
from rawrag.consolidator.exchanges import Exchange, exchanges
from rawrag.consolidator.tickets import labels
from rawrag.messages import encodable, kind_of
from rawrag.models.vectors import Floats, unit, unpack
from rawrag.store import archive, passages
from rawrag.store.database import Connection
from rawrag.store.log import StoredMessage
from rawrag.text.gist import gist
from rawrag.write.indexer import Indexer

_AT_ONCE = 2048


class History:
    """Archived exchanges are in it too. A plan is then the same on a second run, and knows how a fix was used."""

    def __init__(self, records: Sequence[StoredMessage], as_tickets: bool) -> None:
        self.records = {record.place: record for record in records}
        self.exchanges = exchanges(records, as_tickets)
        self.sides = Sides()
        self._as_tickets = as_tickets
        texts = []
        vocabulary: dict[str, str] = {}  # one copy of each word
        for row, exchange in enumerate(self.exchanges):
            exchange.row = row
            asked, answered = self._read(exchange, as_tickets)
            exchange.asked, exchange.answered = (
                tuple([vocabulary.setdefault(word, word) for word in wording.words(side)]) for side in (asked, answered)
            )
            texts += [asked, answered]
        self._newest_source = {
            exchange.records[-1].folded_into: exchange
            for exchange in self.exchanges
            if len({record.folded_into for record in exchange.records}) == 1
        }
        self.names = wording.names_in(texts)
        self.asked = self.answered = np.zeros((0, 0), np.float32)

    def set_vectors(self, vectors: Floats) -> None:
        self.asked, self.answered = vectors[0::2], vectors[1::2]

    def wording_of(self, exchange: Exchange) -> Hashable:
        """Equal for exchanges that are written the same. Tickets may differ in their numbers and greetings."""
        if self._as_tickets:
            return exchange.asked, exchange.answered
        return tuple(wording.spelling(record.content) for record in exchange.records)

    def live_form(self, exchange: Exchange) -> StoredMessage | None:
        """Its last message, or what stands for that, if either is live."""
        last = exchange.records[-1]
        record = self.records.get(last.folded_into or 0) if archive.is_folded(last) else last
        return record if record and record.archived_at is None and not record.abandoned else None

    def summary_ending_with(self, exchange: Exchange) -> StoredMessage | None:
        """A summary shares the fate of its newest source."""
        keeper = self.records.get(exchange.records[-1].folded_into or 0)
        return (
            keeper
            if keeper and archive.is_summary(keeper) and self._newest_source.get(keeper.place) is exchange
            else None
        )

    def _read(self, exchange: Exchange, as_tickets: bool) -> tuple[str, str]:
        first, *rest = exchange.records
        plain = labels.without_formalities if as_tickets else str
        if as_tickets and not rest and (at := labels.fix_begins(first.content)):
            asked, answered = plain(first.content[:at]), plain(first.content[at:])
            self.sides.add_text(asked)
            self.sides.add_text(answered)
            return asked, answered
        if as_tickets:  # a customer's thanks are no part of the fix
            rest = [record for record in rest if kind_of(record.role) != "user"]
        self.sides.add([first])
        self.sides.add(rest)
        return plain(first.content), "\n".join(plain(record.content) for record in rest)


class Sides:
    """Gathers a vector for each of many texts, from the stored passages wherever those cover just that text."""

    def __init__(self) -> None:
        self._size = 0
        self._rows: dict[int, int] = {}  # by a message's place
        self._records: list[StoredMessage] = []
        self._texts: dict[str, list[int]] = {}
        self._sums: Floats | None = None

    def add(self, records: Sequence[StoredMessage]) -> None:
        self._rows.update((record.place, self._size) for record in records)
        self._records += records
        self._size += 1

    def add_text(self, text: str) -> None:
        self._want(text, self._size)
        self._size += 1

    def load(self, connection: Connection, indexer: Indexer, user_id: str) -> None:
        if indexer.chunker.crosses_messages:  # a window runs over several messages
            for record in self._records:
                self._want(record.content, self._rows[record.place])
            return
        for rows in passages.vectors(connection, user_id, _AT_ONCE):
            if found := [
                (self._rows[place], size, vector) for place, size, vector in rows if vector and place in self._rows
            ]:
                targets, sizes, packed = zip(*found, strict=True)
                self._accumulate(targets, unpack(packed) * np.array(sizes, np.float32)[:, None])

    def vectors(self, indexer: Indexer) -> Floats:
        """Of length 1, or 0 for an empty text. Embeds what the store had no vector for."""
        texts = list(self._texts)
        for at in range(0, len(texts), _AT_ONCE):
            batch = texts[at : at + _AT_ONCE]
            vectors = unit(indexer.vectors(batch))
            for text, vector in zip(batch, vectors, strict=True):
                self._accumulate(self._texts[text], np.broadcast_to(vector, (len(self._texts[text]), len(vector))))
        return np.zeros((self._size, 1), np.float32) if self._sums is None else unit(self._sums)

    def _want(self, text: str, row: int) -> None:
        if text.strip():
            self._texts.setdefault(encodable(gist(text)), []).append(row)

    def _accumulate(self, rows: Sequence[int], vectors: Floats) -> None:
        if self._sums is None:
            self._sums = np.zeros((self._size, vectors.shape[1]), np.float32)
        for row, vector in zip(rows, vectors, strict=True):
            self._sums[row] += vector
