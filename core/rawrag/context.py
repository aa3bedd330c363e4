"""What a recall gives."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class Hit:
    """A stretch of history in the context. A window spans several messages, and has the details of its first."""

    text: str = field(repr=False)
    score: float
    message_ids: list[str]
    role: str
    name: str | None
    user_id: str
    session_id: str | None
    agent_id: str | None
    created_at: datetime
    metadata: dict[str, Any] = field(repr=False)
    signals: dict[str, float] = field(default_factory=dict, repr=False)
    """What each signal added to the score, if the recall was asked to explain."""


@dataclass(frozen=True)
class Context:
    """`text` is in time order, ready for a prompt. `hits` are the same excerpts, best first."""

    text: str = field(default="", repr=False)
    tokens: int = 0
    hits: list[Hit] = field(default_factory=list)
