"""A framework's message as the rules see it, and how messages group into turns and steps."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

SEARCH_TOOL, FORGET_TOOL = "search_memory", "forget_memory"


@dataclass(eq=False, repr=False, slots=True)
class ThreadMessage:
    """`role` is user, assistant or tool; or system for what nobody said, such as an instruction or a summary."""

    role: str
    text: str
    id: str | None = None
    name: str | None = None
    calls: Mapping[str, str] = field(default_factory=dict)  # tools' names, by the id of the call
    arguments: str = ""  # of those calls
    answers: str | None = None  # the id of the call that this is the result of
    form: dict[str, Any] | None = None  # as JSON, what it takes besides the text to build the message again
    original: Any = None

    @property
    def is_reply(self) -> bool:
        return self.role == "assistant" and not self.calls


Turn = list[ThreadMessage]


def turns(utterances: Iterable[ThreadMessage]) -> list[Turn]:
    """Each message of the user's begins a turn."""
    found: list[Turn] = []
    for utterance in utterances:
        if utterance.role == "user" or not found:
            found.append([])
        found[-1].append(utterance)
    return found


def steps(turn: Turn) -> list[Turn]:
    """A message that calls tools, with their results, is one step. Any other message is a step by itself."""
    found: list[Turn] = []
    for utterance in turn:
        if not (found and utterance.answers in found[-1][0].calls):
            found.append([])
        found[-1].append(utterance)
    return found


def is_whole(step: Turn) -> bool:
    """Providers reject a call without all of its results, and a result without its call."""
    return step[0].role != "tool" and step[0].calls.keys() == {result.answers for result in step[1:]}


def uses_our_tools(utterance: ThreadMessage) -> bool:
    return not {SEARCH_TOOL, FORGET_TOOL}.isdisjoint(tool_names(utterance))


def asks_to_forget(turn: Sequence[ThreadMessage]) -> bool:
    return any(FORGET_TOOL in tool_names(utterance) for utterance in turn)


def tool_names(utterance: ThreadMessage) -> Iterable[str | None]:
    return [utterance.name] if utterance.role == "tool" else utterance.calls.values()


def name_results(utterances: Iterable[ThreadMessage]) -> None:
    """Gives each result the name of its tool, which not every framework does."""
    names: dict[str | None, str] = {}
    for utterance in utterances:
        names.update(utterance.calls.items())
        if utterance.role == "tool":
            utterance.name = names.get(utterance.answers, utterance.name)
