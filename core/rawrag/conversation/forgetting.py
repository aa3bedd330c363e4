"""Forgets one thing: a sentence and its echoes, but not what else was said beside it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rawrag.conversation.recent import Recent
from rawrag.conversation.settings import Scope
from rawrag.messages import ATTACHMENT, kind_of
from rawrag.store.log import StoredMessage
from rawrag.text import keywords
from rawrag.text.sentences import clauses, sentences
from rawrag.write import erasing
from rawrag.write.ledger import Ledger, Node
from rawrag.write.writer import Writer

REPEATS = 0.6  # the share of a text's terms from which it repeats what went
FEWEST_TERMS = 2  # of a part of a request that is worth keeping: "yes, please" is not

_ASKS_TO_FORGET = re.compile(
    r"\b(?:forg[eo]t|eras|delet|remov|wip(?:e|ing)|scrub|purg|scratch|discard|disregard|unlearn|get rid|drop|memory"
    r"|remember|off the record|esque[cç]|apag|olvid|borr|elimin|oubli|effac|supprim|verg[ei]ss|lösch|dimentic|cancell"
    r"|vergeet|забуд|забы|удал|сотр)|忘|删|刪|消し|削除",
    re.IGNORECASE,
)
_PARTICULAR = re.compile(r"\w*\d[\w-]*|(?<=[\w,] )[A-ZÀ-Þ]\w+")  # a number, or a name


class Statement(NamedTuple):
    """A text as the hashes of its terms, which is enough to know an echo of it."""

    terms: frozenset[int]
    particulars: frozenset[int]

    @classmethod
    def of(cls, text: str) -> "Statement":
        return cls(_terms(text), _terms(" ".join(_PARTICULAR.findall(text))))

    def repeats(self, went: "Statement") -> bool:
        """It says little else, or most of what went, or all of its numbers and names."""
        shared = len(self.terms & went.terms)
        if shared >= REPEATS * min(len(self.terms), len(went.terms)) > 0:
            return True
        return bool(went.particulars) and went.particulars <= self.terms


_went: Recent[list[Statement]] = Recent()  # by store and user: what the forget tool took in the turns under way


def forget(writer: Writer, ledger: Ledger, named: Sequence[tuple[StoredMessage, str]]) -> tuple[int, list[Statement]]:
    """Takes each named sentence from its message, with any that repeat it there, and the replies of its exchange.

    Gives how many messages that changed, and what went.
    """
    went: dict[int, list[Statement]] = {}  # by the place of a message in which to look for it
    doomed: set[int] = set()
    for record, sentence in named:
        statement = Statement.of(sentence)
        # A summary's wording is the model's own, so a source in which it can't be found goes whole.
        for source in erasing.twins(writer, [record]) if kind_of(record.role) == "summary" else [record]:
            node = ledger.nodes[source.place]
            question = node.question
            if question and not question.erased:
                went.setdefault(question.place, []).append(statement)
            doomed.update(reply.place for reply in (question.replies() if question else ()) if not reply.erased)
            if node is not question or (
                source is not record and _without(source.content, [statement]) == source.content.strip()
            ):
                doomed.add(source.place)
        if kind_of(record.role) == "summary":
            doomed.add(record.place)
    chosen = {record.place for record, _ in named}
    records = [each for each in writer.by_place(sorted(doomed)) if each.role != ATTACHMENT or each.place in chosen]
    edits = []
    for record in writer.by_place([place for place in went if place not in doomed]):
        own = [sentence for each, sentence in named if each.place == record.place]
        if not (left := _without(record.content, went[record.place], own)):
            records.append(record)
        elif left != record.content.strip():
            edits.append((record, left))
    erasing.erase(writer, records, edits)
    return len(records) + len(edits), [Statement.of(sentence) for _, sentence in named]


def note_forgotten(key: tuple[object, str], went: Sequence[Statement]) -> None:
    _went.put(key, [*(_went.get(key) or ()), *went])


def end_turn(scope: Scope) -> None:
    _went.pop(scope.user_key)


def of_request(scope: Scope, ledger: Ledger, stored: Sequence[Node]) -> list[Node]:
    """What is left to withdraw of a turn that asked to forget, with the question that delegated it."""
    nodes = [node for each in stored if (node := ledger.nodes.get(each.place))]
    session = ledger.of_session(scope.session_id)
    first = nodes[0] if nodes else session[-1] if session and scope.delegated else None
    question = first and first.question
    if not question or (question not in nodes and not scope.delegated):
        return [node for node in nodes if not node.erased]
    replies = (reply for reply in question.replies() if not reply.abandoned or reply in nodes)
    is_settled = question.edited and _went.get(scope.user_key) is None  # by a turn that has ended
    return [node for node in (*[question] * (not is_settled), *replies) if not node.erased]


def withdraw(scope: Scope, writer: Writer, nodes: Sequence[Node]) -> None:
    """Erases them, but for what may stay of the user's words."""
    records = writer.by_place([node.place for node in nodes])
    left = {each: left_of_request(scope, each.content) for each in records if kind_of(each.role) == "user"}
    edits = [(record, text) for record, text in left.items() if text and text != record.content]
    if (doomed := [record for record in records if not left.get(record)]) or edits:
        erasing.erase(writer, doomed, edits)


def left_of_request(scope: Scope, text: str) -> str:
    """What neither asks to forget nor repeats what went. If another process did the forgetting, nothing is safe."""
    if (went := _went.get(scope.user_key)) is None:
        return ""

    def is_safe(part: str) -> bool:
        statement = Statement.of(part)
        return not _ASKS_TO_FORGET.search(part) and not any(map(statement.repeats, went))

    kept = []
    for sentence in (text[start:stop] for start, stop in sentences(text)):
        parts = [sentence[start:stop] for start, stop in clauses(sentence)]
        safe = [part for part in parts if is_safe(part)]
        kept += parts if safe == parts and is_safe(sentence) else [part for part in safe if _stands_alone(part)]
    left = "".join(kept).strip().rstrip(",;:-–— ")
    return left if len(_terms(left)) >= FEWEST_TERMS and is_safe(left) else ""


def _stands_alone(clause: str) -> bool:
    """Beside a request to forget, a clause with no subject may be one more of the things to forget."""
    return (
        bool(keywords.marks(clause) & keywords.FIRST_PERSON or _PARTICULAR.search(clause)) and len(clause.split()) > 2
    )


def _without(text: str, went: Sequence[Statement], named: Sequence[str] = ()) -> str:
    said = (text[start:stop] for start, stop in sentences(text))
    return "".join(
        each for each in said if each not in named and not any(map(Statement.of(each).repeats, went))
    ).strip()


def _terms(text: str) -> frozenset[int]:
    """One for each word that says something."""
    words = re.findall(r"[^\W\u2e80-\u9fff]+|[\u2e80-\u9fff]", re.sub(r"['’]\w+", "", text))
    telling = set(keywords.search_terms(" ".join(words), short_history=True).tolist())
    stems = (int(terms[0]) for word in words if len(terms := keywords.unpack(keywords.terms(word))))
    return frozenset(stem for stem in stems if stem in telling)
