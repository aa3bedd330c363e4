"""What the store has of a thread."""

import operator
from dataclasses import dataclass, field

from rawrag.conversation import lookups
from rawrag.conversation.thread import ThreadMessage
from rawrag.write.ledger import Node

_IS_ERASED = operator.attrgetter("erased")


@dataclass
class Known:
    nodes: dict[ThreadMessage, list[Node]] = field(default_factory=dict)  # one for each part that is or was stored
    outdated: dict[ThreadMessage, str] = field(default_factory=dict)  # the stored texts that take their places
    copies: dict[ThreadMessage, list[lookups.Source]] = field(default_factory=dict)  # what tools' results recalled
    abridged: set[ThreadMessage] = field(default_factory=set)  # of which the store has just kept less than all
    is_changed: bool = False  # whether anything new was stored
    has_returned: bool = False  # to a branch that it had left

    def node(self, message: ThreadMessage | None) -> Node | None:
        return nodes[0] if message and (nodes := self.nodes.get(message)) else None

    def is_erased(self, message: ThreadMessage) -> bool:
        nodes = self.nodes.get(message, ())
        return nodes[0].erased if nodes and message.role == "user" else any(map(_IS_ERASED, nodes))
