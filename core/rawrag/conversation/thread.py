"""A framework's message as the rules see it, and how messages group into turns and steps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

SEARCH_TOOL, FORGET_TOOL = "search_memory", "forget_memory"


class Call(NamedTuple):
    id: str
    name: str
    arguments: str


class Attachment(NamedTuple):
    name: str | None
    text: str


@dataclass(eq=False, repr=False, slots=True)
class ThreadMessage:
    """`role` is user, assistant or tool; or system for what nobody said, such as an instruction or a summary."""

    role: str
    text: str
    id: str | None = None
    name: str | None = None
    calls: Sequence[Call] = ()
    answers: Sequence[str | None] = ()  # the ids of the calls whose results it holds
    attachments: Sequence[Attachment] = ()
    shape: int = 0  # a digest of all that the model is sent of it besides the text
    other_tokens: int = 0  # what its images, documents and reasoning take
    fresh: bool = False  # said just now, and so no copy of an earlier message
    altered: bool = False  # by other middleware, for this request alone: a difference is then no edit
    recalled: bool = False  # a tool's result that holds excerpts, which must never be stored
    form: dict[str, Any] | None = None  # as JSON, what it takes besides the text to build the message again
    original: Any = None
    parts: "list[Part] | None" = None  # worked out once, as is its size
    tokens: int | None = None

    @property
    def is_reply(self) -> bool:
        return self.role == "assistant" and not self.calls

    @property
    def is_step(self) -> bool:
        return self.role == "tool" or bool(self.calls)


class Part(NamedTuple):
    """What is stored as one row: a message's words, one of its attachments, or its calls."""

    message: ThreadMessage
    id: str | None
    role: str
    name: str | None
    text: str
    digest: int


class Shown(NamedTuple):
    """A message of a request, and how it differs from the one in the thread."""

    message: ThreadMessage
    excerpts: str = ""  # to go before its text
    text: str | None = None  # to take the place of its text and attachments
    unbound: bool = False  # whether to leave out what ties it to an earlier request, such as thinking blocks


Turn = list[ThreadMessage]


def turns(messages: Iterable[ThreadMessage]) -> list[Turn]:
    """Each message of the user's begins a turn."""
    found: list[Turn] = []
    for message in messages:
        if message.role == "user" or not found:
            found.append([])
        found[-1].append(message)
    return found


def steps(turn: Turn) -> list[Turn]:
    """A message that calls tools, with their results, is one step. Any other message is a step by itself."""
    found: list[Turn] = []
    for message in turn:
        if not (found and message.answers and any(call.id in message.answers for call in found[-1][0].calls)):
            found.append([])
        found[-1].append(message)
    return found


def is_whole(step: Turn) -> bool:
    """Providers reject a call without all of its results, and a result without its call."""
    answered = {id for result in step[1:] for id in result.answers}
    return step[0].role != "tool" and {call.id for call in step[0].calls} == answered


def open_turn(thread: Sequence[ThreadMessage]) -> int:
    """Where it begins: at the last question, or at the first of several that came together."""
    start = next((at for at in reversed(range(len(thread))) if thread[at].role == "user"), 0)
    while start and thread[start - 1].role == "user":
        start -= 1
    return start


def last_question(thread: Sequence[ThreadMessage]) -> ThreadMessage | None:
    return next((message for message in reversed(thread) if message.role == "user"), None)


def is_ours(tool: str | None) -> bool:
    return tool in (SEARCH_TOOL, FORGET_TOOL)


def uses_our_tools(message: ThreadMessage) -> bool:
    return message.recalled or any(is_ours(call.name) for call in message.calls)


def asks_to_forget(turn: Sequence[ThreadMessage]) -> bool:
    return any(FORGET_TOOL in (each.name, *(call.name for call in each.calls)) for each in turn if each.is_step)


def name_results(messages: Iterable[ThreadMessage]) -> None:
    """Gives each result the name of its tool, which not every framework does."""
    names: dict[str | None, str] = {}
    for message in messages:
        if message.calls:
            names.update((call.id, call.name) for call in message.calls)
        elif message.role == "tool":
            called: list[str | None] = [names[id] for id in message.answers if id in names] or [message.name]
            message.name = next(filter(is_ours, called), called[0])
            message.recalled = message.recalled or is_ours(message.name)
