"""Keeps out what has no mark of its own, but may repeat something that was forgotten or corrected.

A title or a saved fact was made from its chat. And 0.1.0 never stored voice notes and tool calls, so it left no mark
of them when their exchange was forgotten.
"""

from collections.abc import Sequence

from rawrag.messages import kind_of
from rawrag.text.digests import digest
from rawrag.transfer.entries import ImportedMessage, Origin
from rawrag.write.ledger import Node


class Withholding:
    """For one user, through all the batches of an import."""

    def __init__(self) -> None:
        self.untitled: set[str] = set()  # the sessions of which something was taken back
        self._silenced: set[Origin] = set()  # the conversations whose latest message was

    def withheld(self, batch: Sequence[ImportedMessage], nodes: Sequence[Node | None]) -> list[bool]:
        """For each message, whether it stays out if the store doesn't know it."""
        taken_back = [
            bool(node and node.digest != digest(said.message.content) and not said.once)
            for said, node in zip(batch, nodes, strict=True)
        ]
        touched = [said for said, is_gone in zip(batch, taken_back, strict=True) if is_gone]
        self.untitled.update(said.message.session_id or "" for said in touched)
        chats = {(said.origin.document, said.item) for said in touched}
        verdicts = []
        for at, (said, node) in enumerate(zip(batch, nodes, strict=True)):
            if said.once:
                verdicts.append((said.origin.document, said.item) in chats)
                continue
            if node or said.old:
                is_out = taken_back[at]
            elif kind_of(said.message.role) == "user":
                reply = next((each for each in range(at + 1, len(batch)) if not batch[each].once), at)
                is_out = taken_back[reply] and batch[reply].origin == said.origin
            else:
                is_out = said.origin in self._silenced
            (self._silenced.add if is_out else self._silenced.discard)(said.origin)
            verdicts.append(is_out)
        return verdicts
