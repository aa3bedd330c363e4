"""What a recall gives."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple


class Excerpt(NamedTuple):
    """Points at a stretch of a stored message, with all that it takes to write that into a prompt again."""

    user_id: str
    message_id: str
    start: int
    stop: int
    label: str
    score: float
    standing: bool  # whether it is shown as a standing instruction
    follows: int  # the place of the message before it in its session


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
    spans: list[tuple[int, int]] = field(default_factory=list, repr=False)
    """For each of `message_ids`, the characters of that message that the hit holds."""


@dataclass(frozen=True)
class Context:
    """`text` is in time order, ready for a prompt. `hits` are the same excerpts, best first."""

    text: str = field(default="", repr=False)
    tokens: int = 0
    hits: list[Hit] = field(default_factory=list)
    excerpts: list[Excerpt] = field(default_factory=list, repr=False)
    """Where all of `text` came from."""
    imitated: list[str] = field(default_factory=list, repr=False)
    """The speakers whose labels some line of `text` could have passed for, and was quoted because of."""
