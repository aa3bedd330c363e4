"""Stores what is new in a thread, once, and never what was erased or recalled."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from rawrag.conversation import forgetting, lookups, rows
from rawrag.conversation.branches import Branches, Link, first_question_again
from rawrag.conversation.known import Known
from rawrag.conversation.parts import parts_of
from rawrag.conversation.settings import Scope
from rawrag.conversation.thread import Part, ThreadMessage, asks_to_forget, name_results, turns
from rawrag.messages import ATTACHMENT, kind_of
from rawrag.store.log import StoredMessage
from rawrag.store.reader import Reader
from rawrag.store.tombstones import Tombstone, with_text
from rawrag.text.digests import digest, fingerprint
from rawrag.write.identity import Claim, Recogniser, free_id
from rawrag.write.ledger import Ledger, Node, ledgers
from rawrag.write.writer import Writer


@dataclass(frozen=True)
class Rules:
    """How to take a thread."""

    store_from: int | None = None
    """The first message that may be stored. What is unknown before it may be someone else's, or incognito."""
    is_open: bool = True
    """Whether its last question is being put, rather than told of."""
    is_finished: bool = False
    takes_past: bool = False
    """If even the last question is new, nobody has asked for a prompt, and all of it is stored."""
    edits: bool = True
    forks: bool = True
    regenerates: bool = False
    rewound: bool = False
    after: int = 0
    """The place of what came before its first message."""
    held_ids: Collection[str] = ()
    """Of messages that the caller still has, though they aren't in this thread."""
    format_1_id: Callable[[Part], str | None] | None = None


def record(scope: Scope, thread: Sequence[ThreadMessage], rules: Rules) -> Known:
    """In one transaction, so that no erasure can slip between the check and the write."""
    recording, memory = _Recording(scope, thread, rules), scope.memory
    if not recording.parts:
        return recording.known
    if rules.store_from is None or scope.settings.remember is False:
        with memory.reading(scope.user_id) as reader, ledgers.current(reader) as ledger:
            recording.recognise(reader, ledger)
        return recording.known
    if rules.is_finished:
        recording.expect_the_answer()
    opening = memory.erasing if recording.forgets else memory.writing
    with opening(scope.user_id, len(recording.parts)) as writer:
        recording.write(writer)
    return recording.known


class _Recording:
    def __init__(self, scope: Scope, thread: Sequence[ThreadMessage], rules: Rules) -> None:
        self.scope, self.rules, self.known = scope, rules, Known()
        name_results(thread)
        self._open = set(thread[rules.store_from :] if rules.store_from is not None else ())
        self.known.copies = lookups.copies_among(scope, [each for each in thread if each in self._open])
        template = scope.memory.preset.template
        self._turns = turns(thread)
        self.parts = [part for message in thread for part in parts_of(message, template, scope.delegated)]
        # What may stay of a request depends on what went, so a call counts once its tool has run.
        done = (
            turn[:-1] if turn is self._turns[-1] and turn[-1].calls and not rules.is_finished else turn
            for turn in self._turns
        )
        self._forgetting = [turn for turn in done if len(turn) > 1 and asks_to_forget(turn)]
        self.forgets = any(turn[-1] in self._open for turn in self._forgetting)
        # The caller's function runs before the store is locked.
        self._allowed = {part: rows.allowed_text(self.scope, part) for part in self.parts if part.message in self._open}

    def expect_the_answer(self) -> None:
        """It is embedded while it is being stored."""
        if text := self._allowed.get(last := self.parts[-1]):
            self.scope.memory.indexer.expect_message(last.role, text)

    def recognise(self, reader: Reader, ledger: Ledger) -> list[Node | None]:
        parts = self.parts
        asking = next((part for part in reversed(parts) if part.role == "user"), None)
        self._asking = asking if self.rules.is_open else None
        nodes = self._recognised(reader, ledger, parts)
        refused = {
            part for part, node in zip(parts, nodes, strict=True) if not node and self._allowed.get(part, "") is None
        }
        if refused and self.scope.settings.remember is not False:  # they were never stored, so break no run
            others = iter(self._recognised(reader, ledger, [part for part in parts if part not in refused]))
            nodes = [None if part in refused else next(others) for part in parts]
        if self.rules.regenerates and nodes == [None]:
            nodes = [first_question_again(ledger, self.scope.session_id, parts[0])]
        outdated = {}
        for part, node in zip(parts, nodes, strict=True):
            if node:
                self.known.nodes.setdefault(part.message, []).append(node)
                is_old = node.edited and node.digest != part.digest and fingerprint(part.digest) in node.former
                if is_old or (node.erased and part.role == ATTACHMENT):
                    outdated[part.message] = self.known.nodes[part.message][0].place
        texts = {record.place: record.content for record in reader.by_place(list(outdated.values()))}
        self.known.outdated = {message: texts[place] for message, place in outdated.items() if place in texts}
        return nodes

    def write(self, writer: Writer) -> None:
        with ledgers.current(writer) as ledger:
            nodes = self.recognise(writer, ledger)
            if self.rules.takes_past and self._asking and not self.known.node(self._asking.message):
                self._allowed |= {
                    part: rows.allowed_text(self.scope, part) for part in self.parts if part not in self._allowed
                }
            links, new, gone = self._new_rows(writer, ledger, nodes)
            branches = self._branches(ledger, links)
            requests = [self._nodes_of(turn) for turn in self._forgetting if turn[-1] in self._open]
            withdrawn = [node for nodes in requests for node in forgetting.of_request(self.scope, ledger, nodes)]
        writer.set_abandoned([node.place for node in branches.changes.abandoned], True)
        writer.set_abandoned([node.place for node in branches.changes.restored], False)
        self.known.has_returned = bool(branches.changes.restored)
        if self.rules.edits:
            writer.replace(self._edits(writer, nodes), by_caller=True)
        self.known.is_changed = bool(new)
        writer.append(new)
        writer.bury(gone)
        if withdrawn:
            forgetting.withdraw(self.scope, writer, withdrawn)

    def _recognised(self, reader: Reader, ledger: Ledger, parts: Sequence[Part]) -> list[Node | None]:
        asking = next((at for at in reversed(range(len(parts))) if parts[at] is self._asking), None)
        recogniser = Recogniser(ledger, reader, self.scope.session_id, self.scope.is_unnamed)
        return recogniser.recognise(list(map(self._claim, parts)), asking, ledger.nodes.get(self.rules.after))

    def _new_rows(
        self, writer: Writer, ledger: Ledger, nodes: Sequence[Node | None]
    ) -> tuple[list[Link], list[StoredMessage], list[Tombstone]]:
        """What an erased question or a request to forget led to may repeat it, so only its tombstone is kept."""
        after = ledger.nodes.get(self.rules.after)
        links = [Link(after, after.kind, False, True)] if after else []
        new: dict[str, StoredMessage] = {}
        gone: list[Tombstone] = []
        forgetting_turns = {message for turn in self._forgetting for message in turn}
        interim, parent, silenced = self._interim(), self.rules.after, False
        for part, node in zip(self.parts, nodes, strict=True):
            text = None if node else self._allowed.get(part)
            silenced = bool(node and node.erased) if part.role == "user" else silenced
            replaces = text is not None and part.role not in ("tool", ATTACHMENT)
            links.append(Link(node, kind_of(part.role), replaces, bool(node and node.id == part.id)))
            if node:
                parent = node.place
            elif text is not None:
                id, is_request = free_id(ledger, part.id, self.scope.session_id, new), part.message in forgetting_turns
                row, is_whole = rows.new_row(self.scope, part, self._allowed, id, writer.take_place())
                row = row._replace(parent=parent or self.scope.first_parent, interim=int(part in interim))
                left = forgetting.left_of_request(self.scope, text) if is_request and part.role == "user" else ""
                if left not in ("", text):
                    row = row._replace(content=left, edited=1, former=with_text(row.former, text))
                if is_gone := silenced or (is_request and not left):
                    gone.append(Tombstone.of(row))
                else:
                    new[id] = row
                is_gone = is_gone or any(covers(row) for covers in writer.erasures)
                silenced, parent = is_gone if part.role == "user" else silenced, row.place
                stored = Node(row.place, id, row.session_id, row.agent_id, kind_of(part.role))
                stored.digest = None if is_gone else digest(row.content)
                self.known.nodes.setdefault(part.message, []).append(stored)
                self.known.abridged.update([part.message] * (not is_whole))
        return links, list(new.values()), gone

    def _interim(self) -> set[Part]:
        """What was said on the way to an answer. A finished turn's last word is its answer, even a tool's."""
        said = [part for part in self._allowed if part.role != "user"]
        if self.scope.delegated:
            return set(said)
        last = self.parts[-1] if self.rules.is_finished and self.parts[-1].role != ATTACHMENT else None
        return {part for part in said if not part.message.is_reply and part is not last}

    def _branches(self, ledger: Ledger, links: Sequence[Link]) -> Branches:
        held = {link.node for link in links if link.node}
        held.update(node for id in self.rules.held_ids if (node := ledger.live.get(id)))
        branches = Branches(ledger, self.scope.session_id, self.scope.agent_id, held)
        if self.rules.forks and not self.scope.delegated:
            branches.follow(links, self.rules.rewound)
            last = self._turns[-1][-1]
            if self.rules.regenerates and last.role != "assistant" and self.parts[-1].message is last:
                branches.answer_again(links[-1])
        return branches

    def _edits(self, writer: Writer, nodes: Sequence[Node | None]) -> list[tuple[StoredMessage, StoredMessage]]:
        """A tool's result changes only because middleware has shortened it for the prompt."""
        changed = {
            node.place: part
            for part, node in zip(self.parts, nodes, strict=True)
            if node and node.digest != part.digest and not node.erased and fingerprint(part.digest) not in node.former
            if part.role in ("user", "assistant")
            and not part.message.altered
            and node.session_id == self.scope.session_id
        }
        pairs = []
        for old in writer.by_place(list(changed)):
            part = changed[old.place]
            if (
                text := rows.allowed_text(self.scope, part)
            ) is None:  # it may not be stored, and the old text no longer holds
                writer.set_abandoned([] if old.abandoned else [old.place], True)
            else:
                former = old.former if text == part.text else with_text(old.former, part.text)
                pairs.append(
                    (
                        old,
                        old.with_content(rows.checked(self.scope, part, text, old.id).content)._replace(former=former),
                    )
                )
        return pairs

    def _nodes_of(self, turn: Sequence[ThreadMessage]) -> list[Node]:
        return [node for message in turn for node in self.known.nodes.get(message, ())]

    def _claim(self, part: Part) -> Claim:
        old_id = self.rules.format_1_id and self.rules.format_1_id(part)
        return Claim(kind_of(part.role), part.digest, part.id, None, part.message.fresh, (old_id,) if old_id else ())
