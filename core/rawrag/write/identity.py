"""The one way to know a message that was seen before, whether a thread, a resent history or a file brings it.

A message is known by its id within its session. Failing that, it is known by its place in a run: messages that follow
each other here as they did before. Of an erased message only 8 bits are left, so a run must be too long to be chance.
"""

import itertools
import uuid
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rawrag.messages import MAX_ID_BYTES
from rawrag.store.reader import Reader
from rawrag.store.tombstones import may_outlast, session_key
from rawrag.text.digests import fingerprint
from rawrag.write.ledger import LONG_ID, Ledger, Node

SURE_RUN = 4  # messages, which two conversations don't have in common by chance
OPEN_QUESTIONS = 16  # of a session's latest, which may still be waiting for their answers
MOST_SKIPPED = 256  # steps of one exchange that a copy may lack in a row
MOST_STARTS = 16  # at each end of the candidates for a run's start, which keeps a history of one repeated word linear
# The chance that we bear of taking new messages for erased ones: if nothing speaks against it, and if the run breaks
# off where both go on, in the same session and in another.
CHANCE, CHANCE_IF_BROKEN, CHANCE_IF_BROKEN_ELSEWHERE = 0.02, 0.005, 0.0001


class Claim(NamedTuple):
    """What a caller says of a message."""

    kind: str
    digest: int
    id: str | None = None
    date_check: int | None = None
    fresh: bool = False
    """It is no copy of an earlier message with another id, though it may be a retry."""
    format_1_ids: tuple[str, ...] = ()
    """The ids that format 1 would have made up for it."""


@dataclass
class Recogniser:
    """Finds the node of each of a conversation's claims. With `anywhere`, live runs count in any session."""

    ledger: Ledger
    reader: Reader
    session_id: str
    anywhere: bool = False
    taken: Container[int] = ()
    """The places that are spoken for."""

    def recognise(
        self, claims: Sequence[Claim], asking: int | None = None, after: Node | None = None
    ) -> list[Node | None]:
        """`asking` is the position of a question that is being put, and `after` what came before the first claim."""
        self._claims, self._asking, self._session = claims, asking, session_key(self.session_id)
        self._found = [self._by_id(at) for at in range(len(claims))]
        self._ids_last = any(
            node and node.id == claim.id for node, claim in zip(self._found[: asking or 0], claims, strict=False)
        )
        self._by_format_1_ids()
        if asking is not None and not self._found[asking]:
            self._found[asking] = self._still_open(asking)
        self._used = set(self._found)
        for at in reversed(range(len(claims))):
            self._extend_back(at)
        self._follow_runs(after)
        return self._found

    def _by_id(self, at: int) -> Node | None:
        claim, live, gone = self._claims[at], self.ledger.live, self.ledger.gone
        if not (id := claim.id):
            return None
        if (node := live.get(id)) and node.digest == claim.digest and node.session == self._session:
            return node
        is_long, alias = len(id) >= LONG_ID, _alias(id, self.session_id)
        own = [live.get(id), live.get(alias), gone.get((self._session, id)), gone.get((self._session, alias))]
        own = [node for node in own if node and node.session == self._session]
        # Another session's is a copy only if more than a small number says so.
        others = (
            node for node in (live.get(id), gone.get((None, id))) if node and (is_long or _same_date(node, claim))
        )
        if found := next((node for node in (*own, *others) if node and _same_text(node, claim)), None):
            return found
        # In the open turn, a question is new under any erased id, and so is a reply under a small one.
        is_new = at == self._asking or (self._asking is not None and at > self._asking and not is_long)
        for node in filter(None, own):  # with another text now
            if (is_long or (self.session_id and _dates_agree(node, claim))) and not (node.erased and is_new):
                return node
        return None

    def _by_format_1_ids(self) -> None:
        named = ((at, claim) for at, claim in enumerate(self._claims) if claim.id or claim.format_1_ids)
        unknown = [(at, claim) for at, claim in named if not self._found[at]]
        names = {at: [claim.id, _alias(claim.id, self.session_id)] if claim.id else [] for at, claim in unknown}
        erased = self.reader.format_1_among([id for at, claim in unknown for id in (*names[at], *claim.format_1_ids)])
        for at, claim in unknown:
            self._found[at] = next(filter(None, map(self.ledger.live.get, claim.format_1_ids)), None)
            if not self._found[at] and not erased.isdisjoint((*names[at], *claim.format_1_ids)):
                self._found[at] = Node(0, claim.id or "", self.session_id, "", claim.kind)

    def _still_open(self, asking: int) -> Node | None:
        """The same question, unanswered: a retry, or a later step of a turn whose messages have no ids."""
        claim = self._claims[asking]
        under_way = asking < len(self._claims) - 1 and not claim.fresh
        session = reversed(self.ledger.of_session(self.session_id))
        questions = (node for node in session if node.kind == "user" and not node.abandoned)
        for node in itertools.islice(questions, OPEN_QUESTIONS if under_way else 1):
            if self._fits(node, claim) and (under_way or node.digest == claim.digest) and not node.is_answered:
                return node
        return None

    def _extend_back(self, at: int) -> None:
        while at and (node := self._found[at]) and not self._found[at - 1] and not self._claims[at - 1].fresh:
            at -= 1
            # Last, the node itself: a question that was put twice is stored once.
            candidates = (*_before(node), node) if node.kind == "user" else _before(node)
            self._found[at] = next((each for each in candidates if self._fits(each, self._claims[at])), None)
            self._used.add(self._found[at])

    def _follow_runs(self, last: Node | None) -> None:
        claims, found, asking = self._claims, self._found, self._asking
        adjacent = all_known = True
        for at, claim in enumerate(claims):
            if not found[at] and not claim.fresh:
                node = last and self._successor(last, claim, exactly=not adjacent)
                if node and at == asking and node.erased and not self._answer_follows(node, at):
                    node = None  # a fingerprint never suppresses the open question
                for offset, each in enumerate([node] if node else self._best_run(at, all_known), at):
                    found[offset] = found[offset] or each
                    self._used.add(each)
                self._extend_back(at)
            last, adjacent, all_known = found[at] or last, bool(found[at]), all_known and bool(found[at])

    def _answer_follows(self, question: Node, at: int) -> bool:
        return at + 1 < len(self._claims) and bool(self._successor(question, self._claims[at + 1]))

    def _successor(self, node: Node, claim: Claim, exactly: bool = False) -> Node | None:
        """Callers leave out tool steps and erased turns, so it may be further down."""
        if len(node.children) == 1 and (only := node.children[0]).digest == claim.digest and self._fits(only, claim):
            return only if self._is_free(only) else None
        nearest = (child for each in (node, *itertools.islice(node.replies(), MOST_SKIPPED)) for child in each.children)
        fitting = (each for each in nearest if self._fits(each, claim) and self._is_free(each))
        if exactly:
            fitting = (each for each in fitting if each.digest == claim.digest)
        best = min(
            fitting, key=lambda each: (each.erased, each.abandoned, each.parent is not node, -each.place), default=None
        )
        # So many may lie there that only the whole text is proof.
        beyond = (each for each in _past_erased_turns(node) if each.digest == claim.digest and self._fits(each, claim))
        return best or next(filter(self._is_free, beyond), None)

    def _fits(self, node: Node, claim: Claim) -> bool:
        """Where ids last, a reply with a new one only resembles an erased reply. A question may be a retry."""
        has_new_id = self._ids_last and claim.id and may_outlast(claim.id)  # of other ids, no tombstone can tell
        is_another = has_new_id and node.erased and node.kind != "user"
        return _same_text(node, claim) and _dates_agree(node, claim) and not is_another

    def _is_free(self, node: Node) -> bool:
        in_scope = self.anywhere or node.erased or node.session == self._session
        return in_scope and node not in self._used and node.place not in self.taken

    def _best_run(self, at: int, all_known: bool) -> list[Node]:
        """The longest, then the latest. It stops short of the open question, which may be a repeat."""
        claims, asking = self._claims, self._asking
        stop = len(claims) if asking is None or at >= asking else asking
        if asking is not None and at >= asking and (at or len(claims) == 1):
            return []
        runs = [self._run(start, at, stop) for start in self._starts(at, stop)]
        proven = (run for run in runs if self._is_proof(run, at, stop, all_known))
        return max(proven, key=lambda run: (len(run), not run[0].erased, run[-1].place), default=[])

    def _starts(self, at: int, stop: int) -> list[Node]:
        claim, ledger = self._claims[at], self.ledger
        nodes: list[Node] = []
        if at + 1 < stop:
            nodes += ledger.pairs.get(bytes(fingerprint(each.digest) for each in self._claims[at : at + 2]), ())
        if not at:
            roots = ledger.pairs.get(bytes([fingerprint(claim.digest)]), ())
            nodes += (node for node in roots if stop == 1 or node.session == self._session)
        starts = [node for node in dict.fromkeys(nodes) if self._fits(node, claim) and self._is_free(node)]
        return starts[:MOST_STARTS] + starts[MOST_STARTS:][-MOST_STARTS:]

    def _run(self, start: Node, at: int, stop: int) -> list[Node]:
        run = [start]
        while at + len(run) < stop and (node := self._successor(run[-1], self._claims[at + len(run)])):
            run.append(node)
        return run

    def _is_proof(self, run: list[Node], at: int, stop: int, all_known: bool) -> bool:
        first, size = run[0], len(run)
        if at == self._asking and at + size < stop:
            return False
        is_whole = at + size == stop or not run[-1].children
        is_own, opens = first.session == self._session, all_known and not first.parent
        ends_its_session = is_own and not run[-1].children and not first.erased
        if not (size >= SURE_RUN or opens or (is_whole and size >= (3 if at and not ends_its_session else 2))):
            return False
        if any(node.digest == claim.digest for node, claim in zip(run, self._claims[at : at + size], strict=True)):
            return True
        tally = self.ledger.tally
        rivals = (tally.roots if opens else tally.everywhere)[self._session if is_own else None] or 1
        dated = sum(_same_date(node, claim) for node, claim in zip(run, self._claims[at : at + size], strict=True))
        chance = rivals * (len(self._claims) if at and not opens else 1) * 256.0 ** -(size + dated)
        return bool(chance < (CHANCE if is_whole else CHANCE_IF_BROKEN if is_own else CHANCE_IF_BROKEN_ELSEWHERE))


def free_id(ledger: Ledger, id: str | None, session_id: str, spoken_for: Container[str]) -> str:
    """The id to store a new message under: its own, unless another message has that."""
    choices = [id, _alias(id, session_id)] if id else []
    free = (each for each in choices if each not in ledger.live and each not in spoken_for)
    return next((each for each in free if len(each.encode()) <= MAX_ID_BYTES), None) or uuid.uuid4().hex


def _alias(id: str, session_id: str) -> str:
    return f"{id}@{session_id}"


def _before(node: Node) -> Iterator[Node]:
    """What it follows, back to the last thing that the user said."""
    for _ in range(MOST_SKIPPED):
        if not node.parent:
            return
        yield (node := node.parent)
        if node.kind == "user":
            return


def _past_erased_turns(node: Node) -> Iterator[Node]:
    """What follows it, up to and with the next questions that are still there."""
    waiting = list(node.children)
    for _ in range(MOST_SKIPPED):
        if not waiting:
            return
        yield (each := waiting.pop())
        waiting += each.children if each.erased or each.kind != "user" else ()


def _same_text(node: Node, claim: Claim) -> bool:
    return node.kind == claim.kind and (node.digest == claim.digest or fingerprint(claim.digest) in node.former)


def _same_date(node: Node, claim: Claim) -> bool:
    return claim.date_check is not None and node.date_check == claim.date_check


def _dates_agree(node: Node, claim: Claim) -> bool:
    return node.date_check is None or claim.date_check is None or node.date_check == claim.date_check
