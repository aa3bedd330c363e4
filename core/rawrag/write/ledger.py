"""The outline of one user's threads: which message follows which, erased ones included. It holds no text."""

import contextlib
import os
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache

from rawrag.messages import kind_of
from rawrag.store import tombstones
from rawrag.store.database import Database
from rawrag.store.reader import Reader
from rawrag.text.digests import fingerprint

MOST_NODES = 200_000  # in a process's cache, at about 500 bytes each
LONG_ID = 16  # characters, from which two messages don't share an id by chance


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """A message, or with no digest its tombstone."""

    place: int
    id: str
    session_id: str
    agent_id: str
    kind: str
    interim: bool = False
    sequence: int = 0
    parent: "Node | None" = None
    question: "Node | None" = None
    """The user's message that opens its exchange, which may be itself."""
    linked: bool = True
    """False if it merely arrived after its parent, which is then no proof of a fork."""
    children: tuple["Node", ...] = ()
    digest: int | None = None
    former: bytes = b""
    date_check: int | None = None
    abandoned: bool = False
    edited: bool = False
    session: str = field(init=False)
    """Its session's key, which is all that a tombstone has of that."""

    def __post_init__(self) -> None:
        self.session = tombstones.session_key(self.session_id)

    @property
    def erased(self) -> bool:
        return self.digest is None

    def replies(self) -> Iterator["Node"]:
        """What follows it, on any branch, before the user speaks again."""
        waiting = list(self.children)
        while waiting:
            if (node := waiting.pop()).kind != "user":
                yield node
                waiting += node.children

    @property
    def is_answered(self) -> bool:
        return any(not reply.interim and not reply.abandoned for reply in self.replies())

    @property
    def fingerprints(self) -> bytes:
        return self.former if self.digest is None else self.former + bytes([fingerprint(self.digest)])


class Threads:
    """Links messages, given in order of arrival, to those that they follow. This is what defines an exchange."""

    def __init__(self) -> None:
        self.nodes: dict[int, Node] = {}
        self._sessions: defaultdict[str, list[Node]] = defaultdict(list)
        self._by_agent: dict[tuple[str, str], Node] = {}

    def of_session(self, session_id: str) -> Sequence[Node]:
        return self._sessions.get(tombstones.session_key(session_id), ())

    def link(self, node: Node, parent: int | None) -> None:
        session, own = self._sessions[node.session], (node.session, node.agent_id)
        if parent is not None:
            node.parent = self.nodes.get(parent)
        elif session and node.kind != "summary":
            # Agents that write at once interleave, so a reply goes first to its own agent's open question.
            asked = self._by_agent.get(own)
            node.parent = asked if asked and asked.kind == "user" and node.kind != "user" else session[-1]
            node.linked = not node.sequence and node.kind != "user"  # a reply from format 1, which kept no links
        node.question = node if node.kind == "user" else node.parent and node.parent.question
        if node.parent:
            node.parent.children += (node,)
        self.nodes[node.place] = node
        if node.kind != "summary":
            session.append(node)
            self._by_agent[own] = node


@dataclass
class Tally:
    """Tombstones, counted to tell how likely a match with one is by chance."""

    everywhere: Counter[str | None] = field(default_factory=Counter)  # by session's key, and in all under None
    roots: Counter[str | None] = field(default_factory=Counter)

    def add(self, node: Node) -> None:
        for counts in (self.everywhere, self.roots)[: 1 + (not node.parent)]:
            counts.update([node.session, None])


class Ledger(Threads):
    def __init__(self) -> None:
        super().__init__()
        self.live: dict[str, Node] = {}  # by id
        self.gone: dict[tuple[str | None, str], Node] = {}  # by session's key and id; a long id also under None
        self.pairs: defaultdict[bytes, list[Node]] = defaultdict(list)
        """By its fingerprint and a successor's; and a thread's first also by its own alone."""
        self.tally = Tally()
        self.last_place, self._seen = 0, -1

    def tombstone(self, session_id: str, id: str) -> Node | None:
        return self.gone.get((tombstones.session_key(session_id), id))

    def has_erasures(self, session_id: str) -> bool:
        return tombstones.session_key(session_id) in self.tally.everywhere

    def catch_up(self, reader: Reader) -> bool:
        """False if the store has gone back in time, as to a backup."""
        rows = tombstones.outline(reader.connection, reader.user_id, self._seen, self.last_place)
        by_place = {row[0]: row for row in rows}
        if self.last_place and by_place.get(self.last_place, (0, None))[1] != self.nodes[self.last_place].id:
            return False
        for place in sorted(by_place):
            self._take(*by_place[place])
        return True

    def _take(
        self, place: int, id: str, session_id: str, agent_id: str, role: str, parent: int | None, *rest: Any
    ) -> None:
        interim, former, date, sequence, digest, abandoned, edited = rest
        known = self.nodes.get(place)
        if known and (known.erased or sequence < known.sequence):
            return
        node = known or Node(place, id, session_id, agent_id, kind_of(role))
        node.kind, node.interim, node.sequence = kind_of(role), bool(interim), sequence
        node.digest, node.former, node.abandoned, node.edited = (
            digest,
            bytes(former or b""),
            bool(abandoned),
            bool(edited),
        )
        node.date_check = None if date is None else date % tombstones.DATE_MODULUS
        self._seen, self.last_place = max(self._seen, sequence), max(self.last_place, place)
        if not known:
            self.link(node, parent)
            self._pair(node)
        if not node.erased:
            self.live[id] = node
            return
        if self.live.get(node.id) is node:
            del self.live[node.id]
        node.id = id
        self.gone[node.session, id] = node
        if len(id) >= LONG_ID:
            self.gone[None, id] = node
        self.tally.add(node)

    def _pair(self, node: Node) -> None:
        if not (parent := node.parent):
            for own in node.fingerprints:
                self.pairs[bytes([own])].append(node)
            return
        # Callers often keep just the question and the answer of a turn with tools.
        skips_steps = node.kind == "assistant" and (parent.interim or parent.kind == "tool")
        for before in {parent, parent.question if skips_steps else parent}:
            for first in before.fingerprints if before else b"":
                for second in node.fingerprints:
                    self.pairs[bytes([first, second])].append(before or parent)


@dataclass
class _Entry:
    ledger: Ledger = field(default_factory=Ledger)
    lock: threading.RLock = field(default_factory=threading.RLock)


def _size(entry: _Entry) -> int:
    return min(10 + len(entry.ledger.nodes), MOST_NODES // 2)  # so that the one in use stays, however large


class _Ledgers:
    def __init__(self) -> None:
        self.start_over()

    def start_over(self) -> None:
        self._entries: LRUCache[tuple[Database, str], _Entry] = LRUCache(MOST_NODES, _size)
        self._lock = threading.RLock()

    @contextlib.contextmanager
    def current(self, reader: Reader) -> Iterator[Ledger]:
        """In a transaction that writes, ask for it before the first write, which may yet be rolled back."""
        key = reader.database, reader.user_id
        with self._lock:
            entry = self._entries.setdefault(key, _Entry())
        with entry.lock:
            ledger, entry.ledger = entry.ledger, Ledger()  # so that a failure half-way leaves nothing behind
            while not ledger.catch_up(reader):
                ledger = Ledger()
            entry.ledger = ledger
            with self._lock:
                self._entries[key] = entry
            yield ledger

    def drop(self, database: Database) -> None:
        with self._lock:
            for key in [key for key in self._entries if key[0] is database]:
                self._entries.pop(key, None)


ledgers = _Ledgers()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=ledgers.start_over)
