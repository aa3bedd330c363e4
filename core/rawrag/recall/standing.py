"""What needs no query: pins, standing instructions and the user's lasting facts."""

import math
from collections.abc import Iterator

import numpy as np

from rawrag.index.columns import Ints
from rawrag.messages import kind_of
from rawrag.models.vectors import Floats
from rawrag.recall.arrays import best
from rawrag.recall.candidates import CERTAIN, Candidate
from rawrag.recall.changes import Changes
from rawrag.recall.corpus import Corpus, Piece
from rawrag.text.roles import CUSTOM_INSTRUCTIONS, MCP_SESSION
from rawrag.write.tagging import STEPS

MOST_INSTRUCTIONS = 40
MAYBE, SURELY = 0.25, 0.8  # an instruction
REVISED = 0.15  # an instruction that was revoked does more harm than one too many
LASTING = 0.5
_AT_ONCE = 128


def pins(corpus: Corpus) -> Iterator[Candidate]:
    for index, *_ in corpus.parts:
        for position in list(index.always):
            if index.records[position].content.strip() and corpus.admits(index.records[position]):
                yield Candidate([Piece.of(index, position)], CERTAIN, signals={"pinned": CERTAIN})


def instructions(corpus: Corpus, user_id: str, agent_id: str | None, leaning: Floats | None = None) -> dict[int, float]:
    """Their passages and chances, in the order in which they get room: the surest, and of those the newest.

    `leaning` is how well each passage matches the query. One that stands out comes sooner.
    """
    own = _own(corpus, user_id)
    chances = np.where(
        corpus.columns.imported[own], 1, 1 / (1 + corpus.doubt * np.exp(-corpus.logit("instruction", own)))
    )
    own, chances = own[chances >= MAYBE], chances[chances >= MAYBE]
    bearing = 0 if leaning is None else (leaning[own] - 1.5).clip(0, 2) / 4
    order = np.lexsort((own, corpus.columns.time[own], np.minimum(chances, SURELY) + bearing))[::-1]
    found: dict[int, tuple[int, float]] = {}  # by wording, so that one that was repeated comes once
    for number, chance in zip(own[order].tolist(), chances[order].tolist(), strict=True):
        if len(found) == MOST_INSTRUCTIONS:
            break
        if _is_given(corpus, number, agent_id):
            found.setdefault(corpus.columns.wording.item(number), (number, chance))
    return dict(found.values())


def with_revisions(
    corpus: Corpus, given: dict[int, float], changes: Changes, agent_id: str | None
) -> Iterator[Candidate]:
    changes.follow(given)
    for number, chance in given.items():
        revisions = [
            each
            for each in changes.after(number, REVISED)
            if _may_revise(corpus, each) and _is_given(corpus, each, agent_id)
        ]
        yield Candidate(
            [piece for each in (number, *revisions) for piece in _instruction(corpus, each)], chance, number
        )


def facts(corpus: Corpus, changes: Changes, user_id: str) -> Iterator[Candidate]:
    """The surest first, each with its changes."""
    own = _own(corpus, user_id)
    chances = np.where(corpus.columns.extracted[own], 1, corpus.likelihood("fact", own))
    seen: set[int] = set()
    while len(rows := best(chances, _AT_ONCE)) and len(rows := rows[chances[rows] >= LASTING]):
        changes.follow(own[rows].tolist())
        for row in rows[np.lexsort((-own[rows], -chances[rows]))].tolist():
            if (wording := corpus.columns.wording.item(number := own.item(row))) not in seen:
                seen.add(wording)
                pieces = [piece for each in (number, *changes.after(number)) for piece in _own_words(corpus, each)]
                yield Candidate(pieces, chances.item(row), number, tied=len(pieces) > 1)
        chances[rows] = 0


def _own(corpus: Corpus, user_id: str) -> Ints:
    """The user's passages, and not those of a user who is shared with them."""
    size = corpus.firsts[1] if corpus.record(0).user_id == user_id else 0
    return np.flatnonzero(corpus.allowed[:size] & corpus.columns.by_user[:size])


def _is_given(corpus: Corpus, number: int, agent_id: str | None) -> bool:
    """Whether the user said it, and not a program; and to this assistant, and not to another agent or a person."""
    record = corpus.record(number)
    if record.role != CUSTOM_INSTRUCTIONS and kind_of(record.role) != "user":
        return False
    if record.session_id == MCP_SESSION or record.agent_id not in ("", agent_id):
        return False
    return not (corpus.columns.routine[number] > 1 or (record.name and _is_between_people(corpus, number)))


def _may_revise(corpus: Corpus, number: int) -> bool:
    columns = corpus.columns
    return bool(columns.instruction[number] > -3.5 * STEPS or columns.change[number] > STEPS)


def _is_between_people(corpus: Corpus, number: int) -> bool:
    columns = corpus.columns
    in_session = columns.sitting == columns.sitting[number]
    return bool(corpus.columns.by_user[in_session].all() and (columns.name[in_session] != columns.name[number]).any())


def _own_words(corpus: Corpus, number: int) -> list[Piece]:
    return [piece for piece in corpus.pieces(number) if piece.pasted_at is None]


def _instruction(corpus: Corpus, number: int) -> list[Piece]:
    """The sentences that instruct, without the chatter around them."""
    columns = corpus.columns
    if columns.imported[number]:
        return [piece._replace(standing=True, pasted_at=None) for piece in corpus.pieces(number)]
    start, stop = columns.instruction_start.item(number), columns.instruction_stop.item(number)
    if columns.instruction.item(number) < STEPS * math.log(
        MAYBE / (1 - MAYBE)
    ):  # a revision that doesn't sound like one
        start, stop = 0, columns.stop.item(number)
    cut = (
        p._replace(start=max(p.start, start), stop=min(p.stop, stop), standing=True) for p in _own_words(corpus, number)
    )
    return [piece for piece in cut if piece.start < piece.stop]
