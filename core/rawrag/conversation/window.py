"""Chooses the recent turns that stay in the prompt."""

import math
from collections.abc import Iterable, Sequence

from rawrag.conversation.utterances import ThreadMessage, Turn, asks_to_forget, is_whole, steps, uses_our_tools
from rawrag.text.tokens import LONGEST_TOKEN, Counter

MESSAGE_TOKENS = 4  # what a chat format spends around each message


def presentable(turn: Turn) -> Turn:
    """A finished turn as it may be shown again: no broken step, and nothing that would copy text past a forget."""
    if len(turn) <= 2 and not any(utterance.calls or utterance.role == "tool" for utterance in turn):
        return turn
    if asks_to_forget(turn):
        return []
    return [utterance for step in steps(turn) if is_whole(step) and not uses_our_tools(step[0]) for utterance in step]


def size(utterances: Iterable[ThreadMessage], count: Counter, most: float = math.inf) -> int:
    """In tokens. Past `most` it is only an estimate."""
    texts = [utterance.text + utterance.arguments for utterance in utterances]
    if (characters := sum(map(len, texts))) > most * LONGEST_TOKEN:
        return characters // 4
    return sum(map(count, texts)) + MESSAGE_TOKENS * len(texts)


def recent(past: Sequence[Turn], count: Counter, tokens: int, most_turns: int, ceiling: float = math.inf) -> list[Turn]:
    """The last turns that fit. One that doesn't is tried without its tool steps.

    The very last may go over `tokens`, up to `ceiling`, because the next question so often points at it.
    """
    kept: list[Turn] = []
    room = min(tokens, ceiling)
    for turn in map(presentable, past[: -most_turns - 1 : -1]):
        if (cost := size(turn, count, room)) > room:
            turn = [utterance for utterance in turn if utterance.role != "tool" and not utterance.calls]
            if (cost := size(turn, count, room)) > (room if kept else ceiling):
                break
        kept.append(turn)
        room = max(room - cost, 0)
    return kept[::-1]
