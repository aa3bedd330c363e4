"""Finds where agents disagree: vectors find one subject, and words find the difference."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rawrag.consolidator import wording
from rawrag.consolidator.clusters import cells
from rawrag.consolidator.llm import LLMCalls
from rawrag.consolidator.report import LLM, Conflict
from rawrag.consolidator.tickets import labels
from rawrag.messages import encodable
from rawrag.models.vectors import Floats, unit
from rawrag.recall.pipeline import current_index
from rawrag.store.database import Database
from rawrag.store.log import StoredMessage
from rawrag.text import secrets
from rawrag.text.gist import gist
from rawrag.write.embedding import Embedding
from rawrag.write.indexer import Indexer

ONE_SUBJECT = 0.65  # the cosine from which two statements are compared
NEAREST = 4  # earlier statements by other agents that each is compared with
SHARED_WORDS = 0.5  # of the shorter statement's words, for the two to be about one thing
LONGEST_VERDICT = 2000

CONFIRM = (
    "Two agents wrote the messages below. Are they about the same thing, and do they disagree, "
    "so that both can't be true at once? Begin your reply with yes or no."
)

_IDENTIFIED = re.compile(r"\b(order|invoice|account|customer|user|server|room|shipment)\b[ :#]{0,3}([\w-]*\d[\w-]*)")


class Statement(NamedTuple):
    record: StoredMessage
    text: str
    words: tuple[str, ...]


def conflicts(database: Database, indexer: Indexer, user_id: str, llm: LLM | None) -> list[Conflict]:
    """The most recent first."""
    judge = None if llm is None else LLMCalls(llm)
    statements, vectors = _statements(database, indexer, user_id)
    names = wording.names_in(statement.text for statement in statements)
    found: dict[tuple[int, int], Conflict] = {}
    for earlier, later, cosine in _pairs(statements, vectors):
        key = later.record.place, earlier.record.place
        if key in found or earlier.words == later.words or _other_things(earlier.text, later.text):
            continue
        why = _difference(earlier.words, later.words, names)
        if why and (not judge or _confirms(judge, earlier, later)):
            found[key] = Conflict(earlier.record.message(), later.record.message(), cosine, why)
    if judge:
        judge.warn("Those pairs are listed unconfirmed.")
    return [found[key] for key in sorted(found, reverse=True)]


def _confirms(judge: LLMCalls, *pair: Statement) -> bool:
    """A failed answer hides nothing."""
    verdict = judge.ask(CONFIRM, [{"from": each.record.agent_id, "text": each.text} for each in pair], LONGEST_VERDICT)
    return verdict is None or wording.words(verdict)[:1] == ("yes",)


def _statements(database: Database, indexer: Indexer, user_id: str) -> tuple[list[Statement], Floats]:
    """Agents' live passages, the oldest first. Of those that one agent repeats, only the last."""
    Embedding(database, indexer).run([user_id])
    if not (snapshot := current_index(database, indexer, user_id)):
        return [], np.zeros((0, 0), np.float32)
    records, columns = snapshot.source.records, snapshot.columns
    in_windows = indexer.chunker.crosses_messages  # which run over several agents' messages
    if in_windows:
        texts = [(record, gist(secrets.mask_secrets(record.content))) for record in list(records)]
    else:
        spans = zip(columns.message.tolist(), columns.start.tolist(), columns.stop.tolist(), strict=True)
        texts = [(records[at], _masked(records[at].content, start, stop)) for at, start, stop in spans]
    last = {
        (record.agent_id, text): row
        for row, (record, text) in sorted(enumerate(texts), key=lambda each: each[1][0].created_at)
        if record.agent_id and record.archived_at is None and not record.abandoned and text.strip()
    }
    rows = sorted(last.values(), key=lambda row: (texts[row][0].created_at, row))
    statements = [Statement(*texts[row], wording.words(labels.without_formalities(texts[row][1]))) for row in rows]
    if in_windows and rows:
        return statements, unit(indexer.vectors([encodable(statement.text) for statement in statements]))
    return statements, snapshot.vectors(rows)


def _masked(content: str, start: int, stop: int) -> str:
    return secrets.masked(content, secrets.find(content), start, stop)


def _pairs(statements: Sequence[Statement], vectors: Floats) -> Iterator[tuple[Statement, Statement, float]]:
    _, agents = np.unique([statement.record.agent_id for statement in statements], return_inverse=True)
    for cell in cells(np.arange(len(statements)), vectors):
        cosines = np.tril(vectors[cell] @ vectors[cell].T, -1) * (agents[cell][:, None] != agents[cell])
        for row, near in zip(cell, cosines, strict=True):
            close = np.flatnonzero(near >= ONE_SUBJECT)
            for at in close[np.argsort(-near[close], kind="stable")[:NEAREST]]:
                yield statements[cell[at]], statements[row], float(near[at])


def _other_things(one: str, other: str) -> bool:
    """Order 17 and order 18 may well differ."""
    ours, theirs = (
        {*_IDENTIFIED.findall(text.lower()), *(("ticket", number) for number in labels.ticket_numbers(text))}
        for text in (one, other)
    )
    return not {kind for kind, _ in ours - theirs}.isdisjoint(kind for kind, _ in theirs - ours)


def _difference(one: Sequence[str], other: Sequence[str], names: frozenset[str]) -> str | None:
    ours, theirs = (wording.telling_words(words) for words in (one, other))
    only_ours, only_theirs = wording.lacking(ours, theirs), wording.lacking(theirs, ours)
    if not ours or not theirs or (ours[0] in only_ours and theirs[0] in only_theirs and len(only_ours) <= 2):
        return None  # they begin with different subjects
    if min(len(only_ours) / len(ours), len(only_theirs) / len(theirs)) > 1 - SHARED_WORDS:
        return None
    if (wording.NOT in one) != (wording.NOT in other):
        return "one denies what the other says"
    if any(map(wording.is_number, only_ours)) and any(map(wording.is_number, only_theirs)):
        return "the numbers differ"
    if names.intersection(only_ours) and names.intersection(only_theirs):
        return "the names differ"
    return "one word differs" if len(only_ours) == len(only_theirs) == 1 else None
