"""A session's messages since its last reset: the stored ones, and between them those that may not be stored."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from rawrag.conversation import window
from rawrag.conversation.known import Known
from rawrag.conversation.parts import ATTACHMENT_SUFFIX, CALL_SUFFIX
from rawrag.conversation.recent import Recent
from rawrag.conversation.settings import Scope
from rawrag.conversation.thread import Attachment, ThreadMessage
from rawrag.index.user_index import Index
from rawrag.messages import ATTACHMENT, CALL, kind_of
from rawrag.store import threads
from rawrag.store.log import StoredMessage
from rawrag.store.threads import Mark
from rawrag.write.ledger import Node, ledgers

MOST_ORIGINALS = 16

Position = tuple[int, float]  # (0, n) for the nth of a list that was set; (1, place) for what came after
Revive = Callable[[dict[str, Any], str], ThreadMessage]  # builds a message again from its form and its text


class Transcript:
    """What may not be stored is held by this object alone, so that the conversation still runs on."""

    def __init__(self, scope: Scope, revive: Revive | None) -> None:
        self.scope, self._revive = scope, revive
        self.held: dict[ThreadMessage, Position] = {}
        self._mark: Mark | None = None
        self._originals: dict[int, tuple[int | None, ThreadMessage]] = {}  # by place, where the store has less

    def end(self) -> tuple[int, bool]:
        """The place of its last stored message, and whether that is where a list that was set ended."""
        position, node = next(self._nodes(), ((1, 0), None))
        return node.place if node else 0, position[0] == 0

    def read(self, tokens: float = math.inf, most_turns: float = math.inf) -> list[ThreadMessage]:
        """All of it, or its last turns: enough to pass either bound, and one more."""
        nodes, index = self._nodes(), self.scope.memory.index(self.scope.user_id)
        found: list[tuple[ThreadMessage, Position]] = []
        over = 0
        for position, message in self._backwards(nodes, index) if index else ():
            found.append((message, position))
            if tokens < math.inf and not message.is_step:
                tokens -= window.size([message], self.scope.memory.count_tokens)
            if message.role == "user":
                most_turns -= 1
                if (over := over + (tokens < 0 or most_turns < 0)) > 2:
                    break
        found.reverse()
        if self.held:
            found = sorted([*found, *self.held.items()], key=lambda item: item[1])
        return [message for message, _ in found]

    def start_over(self, given: Sequence[ThreadMessage], known: Known) -> None:
        """Makes it these messages, which are in the store by now if they may be."""
        scope, kept = self.scope, list[int]()
        self.held = {}
        for message in given:
            if message not in known.nodes:
                self.held[message] = 0, len(kept) - 0.5
            kept += [node.place for node in known.nodes.get(message, ())]
        self._keep_originals(given, known)
        opening = scope.memory.reading if scope.settings.remember is False else scope.memory.writing
        with opening(scope.user_id) as store, ledgers.current(store) as ledger:
            self._mark = Mark(ledger.last_place, tuple(kept))
            if scope.settings.remember is not False:
                threads.set_mark(store.database, store.connection, scope.user_id, scope.session_id, self._mark)

    def hold(self, said: Sequence[ThreadMessage], known: Known, after: int) -> int:
        """Keeps each that isn't stored behind the last that is, or else behind the place `after`. Gives that last."""
        for message in said:
            if nodes := known.nodes.get(message):
                after = max(after, nodes[-1].place)
            if not nodes or message.recalled:
                self.held[message] = 1, after + 0.5
        self._keep_originals(said, known)
        return after

    def _keep_originals(self, said: Sequence[ThreadMessage], known: Known) -> None:
        """Such as a message with a big image, or one that `remember` redacted."""
        for message in said:
            if message in known.abridged and not known.is_erased(message):
                self._originals |= {node.place: (node.digest, message) for node in known.nodes[message]}
        self._originals = dict(list(self._originals.items())[-MOST_ORIGINALS:])

    def _nodes(self) -> Iterator[tuple[Position, Node]]:
        """The stored messages, the newest first. A ledger only grows, so they may be read outside its lock."""
        scope = self.scope
        with scope.memory.reading(scope.user_id) as reader, ledgers.current(reader) as ledger:
            if self._mark is None or scope.settings.remember is not False:  # a read-only object's mark isn't stored
                mark = reader.mark(scope.session_id)
                if self._mark not in (None, mark):  # another object has reset the session
                    self.held = {}
                self._mark = mark
            mark = self._mark
            later = itertools.takewhile(
                lambda node: node.place > mark.after, reversed(ledger.of_session(scope.session_id))
            )
            kept = ((at, ledger.nodes.get(mark.kept[at])) for at in reversed(range(len(mark.kept))))
            nodes = itertools.chain(
                (((1, node.place), node) for node in later), (((0, at), node) for at, node in kept if node)
            )
            return (each for each in nodes if not each[1].abandoned)

    def _backwards(
        self, nodes: Iterator[tuple[Position, Node]], index: Index
    ) -> Iterator[tuple[Position, ThreadMessage]]:
        sessions: Recent[dict[int, list[ThreadMessage]]] = index.derived.setdefault("revived", Recent())
        sessions.put(key := (self._revive, self.scope.session_id), revived := sessions.get(key) or {})
        last: ThreadMessage | None = None
        for position, node in nodes:
            if node.erased or (at := index.position_of_id.get(node.id)) is None:
                continue
            digest, original = self._originals.get(node.place, (None, None))
            if original and digest == node.digest:
                messages = [original]
            elif node.place in revived:
                messages = revived[node.place]
            else:
                messages = revived[node.place] = self._revived(index.records[at], index)
            for message in reversed(messages):
                if not (last and last.id == message.id and message.id):  # its words and its calls are two rows
                    yield position, (last := message)

    def _revived(self, row: StoredMessage, index: Index) -> list[ThreadMessage]:
        """Format 1 kept a call's form with its first result."""
        forms = row.notes.get("forms") if self._revive else None
        if not (self._revive and forms):
            is_said = row.role not in (CALL, ATTACHMENT) and kind_of(row.role) != "summary"
            return [ThreadMessage(kind_of(row.role), row.content, row.id, row.name)] * is_said
        id, text = row.id, row.content
        if row.role == CALL:
            words = index.position_of_id.get(id := id.removesuffix(CALL_SUFFIX))
            text = "" if words is None or id == row.id else index.records[words].content
        own = replace(self._revive(forms[-1], text), id=id, name=row.name)
        for number, (name, _) in enumerate(attachments := list(own.attachments)):
            at = index.position_of_id.get(f"{id}{ATTACHMENT_SUFFIX}{number + 1}")
            attachments[number] = Attachment(name, "" if at is None else index.records[at].content)
        own.attachments = attachments
        return [*(self._revive(form, "") for form in forms[:-1]), own]
