"""Lets the turn that calls the forget tool keep its prompt until it ends, though that holds what it has erased.

Its model is in mid-thought, and the thinking is bound to that prompt.
"""

from collections.abc import Hashable
from typing import NamedTuple
from weakref import WeakValueDictionary

from rawrag.conversation.recent import Recent
from rawrag.conversation.thread import Shown
from rawrag.index.user_index import Index
from rawrag.memory import Memory

HELD_SECONDS = 600


class OpenPrompt(NamedTuple):
    shown: list[Shown]
    steps: int  # how many messages had followed its question


_held: Recent[OpenPrompt] = Recent(HELD_SECONDS)
_noted_in: WeakValueDictionary[Hashable, Recent[OpenPrompt]] = WeakValueDictionary()


def note(index: Index, turn: Hashable, prompt: OpenPrompt) -> None:
    """Beside the index, so that any other erasure takes it along."""
    _noted_in[turn] = prompts = _of(index)
    prompts.put(turn, prompt)


def hold_over(memory: Memory, user_id: str) -> None:
    for turn, prompt in _of(index).items() if (index := memory.index(user_id)) else ():
        _held.put(turn, prompt)


def held(turn: Hashable) -> OpenPrompt | None:
    return _held.get(turn)


def let_go(turn: Hashable) -> None:
    _held.pop(turn)
    if prompts := _noted_in.pop(turn, None):
        prompts.pop(turn)


def _of(index: Index) -> Recent[OpenPrompt]:
    prompts: Recent[OpenPrompt] = index.derived.get("open prompts") or index.derived.setdefault(
        "open prompts", Recent(HELD_SECONDS)
    )
    return prompts
