"""Searches for retrievers and tools, and knows a tool's result that holds what they found."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rawrag.context import Context, Hit
from rawrag.conversation.recent import Recent
from rawrag.conversation.settings import Scope, Settings
from rawrag.conversation.thread import ThreadMessage
from rawrag.memory import Memory
from rawrag.messages import OURS, check_count
from rawrag.recall.ranking import SEARCH_FLOOR
from rawrag.store.log import StoredMessage
from rawrag.text.digests import fingerprint
from rawrag.text.gist import gist

QUERY_CHARACTERS = 4000
MOST_LOOKUPS = 16  # that are kept in mind for one user
OPENING_WORDS = 5

_WORD = re.compile(r"\\[nrt]|(\w+)")  # a result may be JSON


class Source(NamedTuple):
    """A stored message, as its text stood."""

    user_id: str
    message_id: str
    version: int


class _Found(NamedTuple):
    """A hit, known by a hash of its first words, so that no text outlasts an erasure here."""

    words: int
    opening: int
    sources: list[Source]


_asked: Recent[dict[str, None]] = Recent()  # by store and user: the ids of their questions that await an answer
_lookups: Recent[list[list[_Found]]] = Recent()


def version(record: StoredMessage) -> int:
    """Changes when the text does, and tells no more of it than a tombstone would."""
    return len(record.former or b"") << 8 | fingerprint(record.digest)


def best_hits(settings: Settings, user_id: str, query: str, k: int | None, **filters: Any) -> list[Hit]:
    """The best `k`, however unlikely; or with no `k`, those that fit the budget."""
    k = None if k is None else check_count(k, "k")
    return look_up(settings, user_id, query, k, 0 if k else settings.min_score, **filters).hits


def look_up(
    settings: Settings, user_id: str, query: str, k: int | None, floor: float | None, **options: Any
) -> Context:
    with settings.outages():
        context = settings.memory.recall(
            gist(query, QUERY_CHARACTERS) if isinstance(query, str) else query,
            user_id=user_id,
            max_tokens=settings.max_tokens or (k and max(2000, 400 * k)),
            min_score=SEARCH_FLOOR if floor is None else floor,
            for_agent=settings.agent_id,
            now=settings.now(),
            shared=settings.shared,
            record_use=settings.remember is not False,
            **options,
        )
        _note(settings.memory, user_id, hits := context.hits[:k])
        return replace(context, hits=hits)
    return Context()


def details(hit: Hit) -> dict[str, Any]:
    """A hit's metadata for a framework's document, as plain JSON."""
    own = {name: getattr(hit, name) for name in ("message_ids", "role", "name", "user_id", "session_id", "agent_id")}
    given = {name: value for name, value in hit.metadata.items() if name != OURS}
    return given | own | {"created_at": hit.created_at.isoformat(), "score": hit.score}


def copies_among(scope: Scope, messages: Sequence[ThreadMessage]) -> dict[ThreadMessage, list[Source]]:
    """Marks the results that hold what a retriever has just found, since a stored copy would outlive its source."""
    copies: dict[ThreadMessage, list[Source]] = {}
    results = [message for message in messages if message.role == "tool"]
    for message in results if results and (recent := _lookups.get(scope.user_key)) else ():
        words, sizes = _words(message.text), {found.words for lookup in recent or () for found in lookup}
        present = {hash(words[at : at + size]) for size in sizes for at in range(len(words))}
        for lookup in recent or ():
            held = [found for found in lookup if found.opening in present]
            # A few common words prove nothing, unless all the hits are there.
            if held and (
                message.recalled or len(held) == len(lookup) or sum(found.words for found in held) >= 3 * OPENING_WORDS
            ):
                message.recalled, message.parts = True, None
                copies.setdefault(message, []).extend(source for found in held for source in found.sources)
    return copies


def questions_in_flight(memory: Memory, user_id: str) -> list[str]:
    return list(_asked.get((memory.store_key, user_id)) or ())


def begin_turn(scope: Scope, question_id: str) -> None:
    earlier = questions_in_flight(scope.memory, scope.user_id)[-MOST_LOOKUPS:]
    _asked.put(scope.user_key, dict.fromkeys([*earlier, question_id]))


def end_turn(scope: Scope, question_id: str | None) -> None:
    left = [id for id in questions_in_flight(scope.memory, scope.user_id) if id != question_id]
    _asked.put(scope.user_key, dict.fromkeys(left))
    if not left:  # a later result that reads the same was not recalled
        _lookups.pop(scope.user_key)


def _note(memory: Memory, user_id: str, hits: Sequence[Hit]) -> None:
    indexes = {owner: memory.index(owner) for owner in {hit.user_id for hit in hits}}
    lookup = []
    for hit in hits:
        index, opening = indexes[hit.user_id], _words(hit.text[:200])[:OPENING_WORDS]
        positions = [(id, index.position_of_id.get(id) if index else None) for id in hit.message_ids]
        sources = [
            Source(hit.user_id, id, -1 if at is None or not index else version(index.records[at]))
            for id, at in positions
        ]
        lookup += [_Found(len(opening), hash(opening), sources)] * bool(opening)
    if lookup:
        key = memory.store_key, user_id
        _lookups.put(key, [*(_lookups.get(key) or ()), lookup][-MOST_LOOKUPS:])


def _words(text: str) -> tuple[str, ...]:
    return tuple(filter(None, _WORD.findall(text)))
