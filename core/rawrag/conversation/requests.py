"""What a drop-in tells of a request, and what it gets back."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from rawrag.context import Context
from rawrag.conversation.given import TurnRecord
from rawrag.conversation.thread import Shown, Turn


@dataclass(frozen=True)
class Circumstances:
    """What a drop-in knows of a request."""

    preamble: str = field(default="", repr=False)
    """All that comes before the messages, such as the system prompt and the tools."""
    model_window: int | None = None
    limit: float = math.inf
    """On all of the messages, in tokens."""
    overflowed: bool = False
    no_prefix: bool = False
    """The framework puts the history into a template, or after a part that changes."""
    steps_unseen: bool = False
    """The framework adds a turn's steps to the request itself, and tells us of them afterwards."""
    is_silent: bool = False
    """Nothing is being asked, so nothing is recalled."""


@dataclass(frozen=True)
class Recall:
    """For tracing: what a turn recalled, and what else its prompt holds."""

    query: str = field(repr=False)
    context: Context
    sizes: Callable[[], dict[str, int]]
    """Counting takes time, so it waits until someone listens."""


@dataclass
class Prompt:
    shown: list[Shown]
    recall: Recall | None = None
    """None at a turn's later steps, which reuse the recall of its first."""
    record: TurnRecord | None = None
    dropped: Turn = field(default_factory=list)
    """What has just left the window."""
    epoch: int | None = None
    """The user's, as it was made."""
    is_early: bool = False
    """Its question, which is last, hasn't been put yet: the framework adds that itself."""
