"""Finds which of a file's messages the store has, or has erased."""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence

from rawrag.messages import kind_of
from rawrag.store.log import instant
from rawrag.store.reader import Reader
from rawrag.store.tombstones import DATE_MODULUS
from rawrag.text.digests import digest
from rawrag.text.roles import FACT
from rawrag.transfer.entries import ImportedMessage, Origin
from rawrag.write.identity import Claim, Recogniser
from rawrag.write.ledger import LONG_ID, Ledger, Node

Copies = Mapping[int, Sequence[tuple[str | None, str]]]
"""For the digest of a text that is kept once: the id and the session of each of its copies in the file."""


class Matcher:
    """For one user, through all the batches of an import."""

    def __init__(self, copies: Copies) -> None:
        self._copies = copies
        self._kept_once: dict[int | None, Node | None] | None = None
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
        found: list[Node | None] = [None] * len(batch)
        for at, each in enumerate(batch):
            if each.once:
                found[at] = self._any_copy(ledger, reader, digest(each.message.content))
            else:
                conversations[each.origin].append(at)
        for origin, positions in conversations.items():
            recogniser = Recogniser(ledger, reader, origin.session_id or "", origin.is_nameless, self)
            after = ledger.nodes.get(self.last.get(origin, 0))
            nodes = recogniser.recognise([_claim(batch[at]) for at in positions], after=after)
            for at, node in zip(positions, nodes, strict=True):
                found[at] = node or _in_another_chat(ledger, batch[at])
            self._matched.update(node.place for node in nodes if node)
            if origin.is_nameless:
                homes = (node.session_id for node in nodes if node and not node.erased)
                self._sessions[origin] = next(homes, None) or uuid.uuid4().hex
        return found

    def session_of(self, origin: Origin) -> str:
        return self._sessions.get(origin) or origin.session_id or ""

    def _any_copy(self, ledger: Ledger, reader: Reader, text: int) -> Node | None:
        """An earlier import may have stored any one of them, even one whose chat this file no longer has."""
        if self._kept_once is None:
            live = ledger.live.values()
            self._kept_once = {
                node.digest: node for node in live if node.digest in self._copies and node.kind == "tool"
            }
        if text not in self._kept_once:
            claims = defaultdict(list)
            for id, session_id in self._copies.get(text, ()):
                claims[session_id].append(Claim("tool", text, id, fresh=True))
            nodes = (node for each in claims for node in Recogniser(ledger, reader, each).recognise(claims[each]))
            self._kept_once[text] = next(filter(None, nodes), None)
        return self._kept_once[text]


def _claim(said: ImportedMessage) -> Claim:
    message, known, old = said.message, said.bookkeeping, said.old
    # A date that was moved differs from what 0.1.0 stored.
    date = None if (known and known.dated_by_store) or (old and old.date != message.created_at) else message.created_at
    return Claim(
        kind_of(message.role),
        digest(message.content),
        said.id,
        None if date is None else instant(date) % DATE_MODULUS,
        fresh=bool(said.id and (known or message.role == FACT)),  # another store names each message for sure
        format_1_ids=old.ids[bool(said.id) :] if old else (),
    )


def _in_another_chat(ledger: Ledger, said: ImportedMessage) -> Node | None:
    """A branched chat begins with copies, which keep their ids and dates. The original may have other text by now."""
    id, dates = said.id or "", (said.message.created_at, said.old and said.old.date)
    node = ledger.live.get(id) or ledger.gone.get((None, id)) if len(id) >= LONG_ID else None
    return node if node and node.date_check in [instant(date) % DATE_MODULUS for date in dates if date] else None
