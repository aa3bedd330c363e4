"""Recalls for a turn: once, with a query that stands alone, and leaving out what the prompt already holds."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from rawrag.context import Context, Hit
from rawrag.conversation.settings import Settings
from rawrag.conversation.utterances import ThreadMessage, Turn
from rawrag.conversation.window import size
from rawrag.messages import check_count
from rawrag.store import users
from rawrag.text.gist import gist

QUERY_CHARACTERS = 4000
EARLIER_CHARACTERS = 240
MOST_RECENT = 1024


@dataclass(frozen=True)
class Recalled:
    """What a turn was given, and what else its prompt holds."""

    query: str = field(default="", repr=False)
    context: Context = field(default_factory=Context)
    sizes: dict[str, int] = field(default_factory=dict)
    fresh: bool = False  # False at a turn's later steps, which reuse the recall of its first


@dataclass(frozen=True)
class Prompt:
    utterances: list[ThreadMessage]
    question: ThreadMessage | None  # the one among them that the excerpts go with
    recalled: Recalled


class Recent:
    """A bounded table that threads may share. The oldest entries go first, and putting None removes one."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        return self._entries.get(key)

    def put(self, key: Hashable, value: Any) -> None:
        with self._lock:
            self._entries.pop(key, None)
            if value is not None:
                self._entries[key] = value
            if len(self._entries) > MOST_RECENT:
                self._entries.popitem(last=False)


open_turns = Recent()  # what is kept between the steps of turns that haven't ended


def recall_once(
    link: Settings,
    user_id: str,
    question: ThreadMessage,
    past: Sequence[Turn],
    in_prompt: Iterable[str],
    max_tokens: int | None,
) -> Recalled:
    """A turn's later steps get the same excerpts, unless something has been erased since."""
    memory = link.memory
    with memory.database.read() as connection:
        states = [users.state(connection, each) for each in (user_id, *link.shared)]
    key = id(memory), user_id, question.id
    basis = question.text, link.shared, link.max_tokens, [state and state.epoch for state in states]
    if question.id and (known := open_turns.get(key)) and known[0] == basis:
        return Recalled(known[1].query, known[1].context, known[1].sizes)
    query = gist(question.text, QUERY_CHARACTERS)
    earlier = [{"role": each.role, "content": each.text} for turn in past[-3:] for each in turn]
    context = Context()
    if max_tokens is None or max_tokens > 0:
        context = memory.recall(
            query,
            user_id=user_id,
            max_tokens=max_tokens,
            now=link.now(),
            shared=link.shared,
            exclude=in_prompt,
            earlier=earlier,
        )
    recent = [utterance for turn in past for utterance in turn]
    sizes = {
        "recalled_tokens": context.tokens,
        "recent_turns": len(past),
        "recent_tokens": size(recent, memory.count_tokens, link.recent_tokens),
        "question_tokens": size([question], memory.count_tokens, link.recent_tokens),
    }
    recalled = Recalled(query, context, sizes, fresh=True)
    if question.id:
        open_turns.put(key, (basis, recalled))
    return recalled


def let_go(link: Settings, user_id: str, question: ThreadMessage | None) -> None:
    """Drops the recall of a turn that has ended."""
    open_turns.put((id(link.memory), user_id, question and question.id), None)


def best_hits(link: Settings, user_id: str, query: str, k: int | None, **options: Any) -> list[Hit]:
    """For retrievers and the search tool: the best `k`, or with no `k` all that fit the budget."""
    k = None if k is None else check_count(k, "k")
    budget = link.max_tokens or (k and max(2000, 400 * k))
    query = gist(query, QUERY_CHARACTERS) if isinstance(query, str) else query
    with link.outages():
        context = link.memory.recall(
            query,
            user_id=user_id,
            max_tokens=budget,
            min_score=0 if k else None,
            now=link.now(),
            shared=link.shared,
            **options,
        )
        return context.hits[:k]
    return []


def details(hit: Hit) -> dict[str, Any]:
    """A hit's metadata for a framework's document, as plain JSON."""
    own = {name: getattr(hit, name) for name in ("message_ids", "role", "name", "user_id", "session_id", "agent_id")}
    given = {name: value for name, value in hit.metadata.items() if name != "rawrag"}
    return given | own | {"created_at": hit.created_at.isoformat(), "score": hit.score}
