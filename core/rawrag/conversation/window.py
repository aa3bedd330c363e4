"""Chooses the earlier turns that stay in the prompt. They all do, until they pass a bound; then half go at once."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rawrag.conversation.given import Window
from rawrag.conversation.thread import ThreadMessage, Turn
from rawrag.text.tokens import Counter

MESSAGE_TOKENS = 4  # what a chat format spends around each message
LONGEST_COUNTED = 200_000  # characters, past which a message's size is estimated


class Past(NamedTuple):
    """A finished turn. One that isn't stored has no place, and can't be recalled, so it stays."""

    messages: Turn
    place: int

    @property
    def words(self) -> Turn:
        return [message for message in self.messages if not message.is_step]


def size(messages: Iterable[ThreadMessage], count: Counter) -> int:
    total = 0
    for message in messages:
        if message.tokens is None:
            others = [*(call.arguments for call in message.calls), *(each.text for each in message.attachments)]
            text = " ".join([message.text, *others])
            own = count(text[:LONGEST_COUNTED]) * max(len(text), LONGEST_COUNTED) // LONGEST_COUNTED
            message.tokens = own + message.other_tokens + MESSAGE_TOKENS
        total += message.tokens
    return total


def shown(past: Sequence[Past], window: Window) -> list[Past]:
    """An instruction isn't stored, so its last copy outlasts the turn that it came in."""
    first = next((at for at, turn in enumerate(past) if turn.place == window.start), 0) if window.start else 0
    if window.start and not first and all(turn.place < window.start for turn in past):
        first = len(past)  # it starts at the open turn
    instructions = {each.text: each for turn in past[:first] for each in turn.messages if each.role == "system"}
    lasting, bare = set(instructions.values()), set(window.bare)
    earlier = (
        turn
        if not turn.place and not window.is_strict
        else Past([each for each in turn.messages if each in lasting], 0)
        for turn in past[:first]
    )
    later = (Past(turn.words, turn.place) if turn.place in bare else turn for turn in past[first:])
    return [turn for turn in (*earlier, *later) if turn.messages]


def slid(past: list[Past], count: Counter, tokens: float, ceiling: float, most_turns: int | None) -> list[Past]:
    """The last turns that fit, stored or not, after the instructions of the others."""
    if all(turn.place or turn.messages[0].role == "system" for turn in past):
        return past
    first = len(past)
    for at, turn in enumerate(reversed(past)):
        cost = size(turn.messages, count)
        if at == most_turns or cost > (tokens if at else ceiling):
            break
        first, tokens = first - 1, tokens - cost
    return [*(turn for turn in past[:first] if turn.messages[0].role == "system"), *past[first:]]


def is_over(turns: Sequence[Past], count: Counter, tokens: float) -> bool:
    messages = [message for turn in turns if turn.place for message in turn.messages]
    # Most threads are so far under the bound that counting them would be wasted.
    plain = all(not (each.calls or each.attachments) and each.text.isascii() for each in messages)
    if plain and sum(len(each.text) + each.other_tokens + 2 * MESSAGE_TOKENS for each in messages) <= tokens:
        return False
    return size(messages, count) > tokens


def cut(
    turns: Sequence[Past],
    count: Counter,
    tokens: float,
    room: float,
    ceiling: float,
    next_place: int,
    strict: bool = False,
) -> Window:
    """The last turns that fit the room. One that doesn't is tried without its tool steps.

    The very last may take all of `tokens`, and its words up to `ceiling`, since the next question often points at it.
    """
    window = Window(next_place, [], strict)
    for at, turn in enumerate(each for each in reversed(turns) if each.place or strict):
        if (cost := size(turn.messages, count)) > (room if at else tokens):
            if (cost := size(turn.words, count)) > (room if at else ceiling) or not turn.place:
                break
            window.bare.append(turn.place)
        window.start, room = turn.place or window.start, room - cost
    return window
