"""Finds which of a file's messages the store has, or has erased."""

import uuid
from collections import defaultdict
from collections.abc import Sequence

from rawrag.messages import kind_of
from rawrag.store.log import instant
from rawrag.store.reader import Reader
from rawrag.store.tombstones import DATE_MODULUS
from rawrag.text.digests import digest
from rawrag.transfer import format_1_ids
from rawrag.transfer.entries import ImportedMessage, Origin
from rawrag.write.identity import Claim, Recogniser
from rawrag.write.ledger import Ledger, Node


class Matcher:
    """For one user, through all the batches of an import."""

    def __init__(self) -> None:
        self.last: dict[Origin, int] = {}  # the place of each conversation's latest message
        self._sessions: dict[Origin, str] = {}
        self._matched: set[int] = set()
        self._own_from: int | None = None

    def __contains__(self, place: object) -> bool:
        """Whether a place is spoken for: a file may hold two conversations that begin alike."""
        return place in self._matched or (isinstance(place, int) and place >= (self._own_from or place + 1))

    def match(self, ledger: Ledger, reader: Reader, batch: Sequence[ImportedMessage]) -> list[Node | None]:
        self._own_from = self._own_from or ledger.last_place + 1
        conversations = defaultdict(list)
        for at, each in enumerate(batch):
            conversations[each.origin].append(at)
        found: list[Node | None] = [None] * len(batch)
        for origin, positions in conversations.items():
            recogniser = Recogniser(ledger, reader, origin.session_id or "", origin.is_nameless, self)
            after = ledger.nodes.get(self.last.get(origin, 0))
            nodes = recogniser.recognise([_claim(batch[at]) for at in positions], after=after)
            for at, node in zip(positions, nodes, strict=True):
                found[at] = node
            self._matched.update(node.place for node in nodes if node)
            if origin.is_nameless:
                homes = (node.session_id for node in nodes if node and not node.erased)
                self._sessions[origin] = next(homes, None) or uuid.uuid4().hex
        return found

    def session_of(self, origin: Origin) -> str:
        return self._sessions.get(origin) or origin.session_id or ""


def _claim(said: ImportedMessage) -> Claim:
    message, known = said.message, said.bookkeeping
    date = None if known and known.dated_by_store else message.created_at
    spare = format_1_ids.digest(said.format_1_id, message.session_id, message.content)  # for when its own was taken
    return Claim(
        kind_of(message.role),
        digest(message.content),
        said.id,
        None if date is None else instant(date) % DATE_MODULUS,
        fresh=bool(known and said.id),  # a store's own export names each message for sure
        format_1_ids=(spare,) if said.id else (said.format_1_id, spare),
    )
