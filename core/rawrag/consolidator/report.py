"""What the consolidator is asked to keep, and what it tells."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from rawrag.errors import InputError
from rawrag.messages import Message, check_id, check_optional_id

LLM = Callable[[str], str]
Reason = Literal["repeat", "superseded", "stale", "summarised", "compressed"]


@dataclass(frozen=True)
class Move:
    """An exchange that goes to the archive."""

    user_id: str
    message_ids: list[str]
    reason: Reason
    why: str
    """The evidence, in a few words. Never stored text."""
    kept_id: str | None = None
    """The repeat, later fix or summary that takes its place."""


@dataclass
class Report:
    """What a consolidation did, or in a dry run what it would do. It counts messages."""

    dry_run: bool = False
    examined: int = 0
    """Those that were live."""
    summaries: int = 0
    purged: int = 0
    llm_failures: int = 0
    """Answers that failed, or were empty or too long. Their clusters are as they were."""
    moves: list[Move] = field(default_factory=list, repr=False)
    failures: list[str] = field(default_factory=list)
    """How the golden set would have failed. If there is any, nothing was changed."""

    @property
    def archived(self) -> int:
        return sum(len(move.message_ids) for move in self.moves)

    @property
    def reasons(self) -> dict[str, int]:
        return dict(Counter(move.reason for move in self.moves for _ in move.message_ids))

    def __str__(self) -> str:
        if self.failures:
            return "\n".join(["Nothing was changed, because the golden set would fail:", *self.failures])
        counts = self.reasons | {"summaries": self.summaries, "purged": self.purged, "LLM failures": self.llm_failures}
        details = ", ".join(f"{name}: {count:,}" for name, count in counts.items() if count)
        done = f"{'Would archive' if self.dry_run else 'Archived'} {self.archived:,} of {self.examined:,} messages"
        return f"{done} ({details})." if details else f"{done}."


@dataclass(frozen=True, kw_only=True)
class Golden:
    """One entry of a golden set: a message that must stay live, or a query with the text or message it must find."""

    user_id: str
    message_id: str | None = None
    query: str | None = field(default=None, repr=False)
    finds: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        check_id(self.user_id, "user_id")
        check_optional_id(self.message_id, "message_id")
        if not all(text is None or (isinstance(text, str) and text.strip()) for text in (self.query, self.finds)):
            raise InputError("A golden entry's query and finds must be non-empty strings.")
        if not (self.query if self.finds else self.message_id):
            raise InputError("A golden entry needs a message_id, or a query with what it finds or a message_id.")


@dataclass(frozen=True)
class Conflict:
    """Two agents' messages that disagree. Each has its `agent_id` and `created_at`."""

    earlier: Message
    later: Message
    similarity: float
    why: str
