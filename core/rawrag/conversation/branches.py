"""Sets aside what a thread has forked away from, and brings back what it has returned to.

Only proof counts: a stored message that is now followed by something else. When in doubt, both branches are kept.
"""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from rawrag.conversation.thread import Part
from rawrag.store.tombstones import session_key
from rawrag.write.ledger import Ledger, Node

TELLING_WORDS = 4  # from which nobody asks the same thing twice in a row, as they do with "yes" or "one more"


class Link(NamedTuple):
    """One part of a thread: its node, if it is known; and whether it is being stored now."""

    node: Node | None
    kind: str
    replaces: bool  # whether it can take the place of a stored message, as a tool's result can't
    has_own_id: bool


class Changes(NamedTuple):
    abandoned: set[Node]
    restored: set[Node]


def first_question_again(ledger: Ledger, session_id: str, part: Part) -> Node | None:
    """A session's only question, if it comes again by itself, with no id to say that it is a new one."""
    if not session_id or part.id or part.role != "user" or len(part.text.split(None, TELLING_WORDS)) < TELLING_WORDS:
        return None
    questions = list(itertools.islice((node for node in ledger.of_session(session_id) if node.kind == "user"), 2))
    return questions[0] if len(questions) == 1 and questions[0].digest == part.digest else None


class Branches:
    def __init__(self, ledger: Ledger, session_id: str, agent_id: str, held: Collection[Node]) -> None:
        """`held` is all that the caller's thread still has."""
        self._ledger, self._session, self._agent_id, self._held = ledger, session_key(session_id), agent_id, held
        self.changes = Changes(set(), set())

    def follow(self, links: Sequence[Link], rewound: bool) -> None:
        """`rewound` if the thread has gone back to before its first message."""
        before: Link | None = None
        for at, link in enumerate(links):
            if link.node and link.node.abandoned:
                self._restore(link.node)
            elif link.replaces and not at and rewound:
                self._abandon(self._roots())
            elif link.replaces and before and before.node and self._is_proof(before):
                self._replace(before.node, link.kind, links[at + 1].node if at + 1 < len(links) else None)
            if link.node or link.replaces:
                before = link

    def answer_again(self, last: Link) -> None:
        """The model is asked to go on from a message that it has already answered."""
        if last.node and self._is_proof(last):
            rivals = [child for child in self._rivals(last.node, "assistant") if child.agent_id == self._agent_id]
            asides = [child for child in last.node.children if child.interim and not child.linked]
            self._abandon(rivals and rivals + asides)

    def _is_proof(self, link: Link) -> bool:
        """Chats without a session may well begin alike, so there only an id tells that two are one."""
        return bool(self._session) or link.has_own_id

    def _restore(self, node: Node | None) -> None:
        while node and (node.abandoned or node.erased) and node not in self.changes.restored:
            if node.abandoned:
                self.changes.restored.add(node)
                self._abandon(self._rivals(node.parent, node.kind) if node.parent else self._roots())
            node = node.parent

    def _replace(self, parent: Node, kind: str, following: Node | None) -> None:
        rivals = self._rivals(parent, kind)
        self._abandon([rival for rival in rivals if kind == "user" or rival.agent_id == self._agent_id])
        if following and following.parent in rivals and following.parent not in self._held:  # one for one, mid-thread
            self.changes.abandoned.add(following.parent)

    def _rivals(self, parent: Node, kind: str) -> list[Node]:
        """Steps that never led to an answer are no branch: their turn failed, and what the tools did was done."""
        children = (child for child in parent.children if child.linked and child.session == self._session)
        if kind == "user":
            return [child for child in children if child.kind == "user"]
        return [child for child in children if child.kind != "user" and (not child.interim or child.is_answered)]

    def _roots(self) -> list[Node]:
        session = self._ledger.of_session(self._session) if self._session else ()
        return [node for node in session if not node.parent and node.agent_id == self._agent_id]

    def _abandon(self, roots: Sequence[Node]) -> None:
        for root in roots:
            branch = list(self._branch(root))
            if not any(node in self._held for node in branch):  # else the thread was only trimmed
                self.changes.abandoned.update(node for node in branch if not node.abandoned and not node.erased)

    def _branch(self, root: Node) -> Iterator[Node]:
        waiting = [root]
        while waiting:
            yield (node := waiting.pop())
            waiting += (
                each for each in node.children if (each.linked or each.interim) and each.session == root.session
            )
