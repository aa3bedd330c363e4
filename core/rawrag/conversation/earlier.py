"""Decides what a request shows of a thread's earlier turns, and which of their excerpts it keeps."""

import math
from collections.abc import Sequence
from dataclasses import replace

from rawrag.conversation import window
from rawrag.conversation.blocks import Block, Blocks
from rawrag.conversation.given import Request, Window
from rawrag.conversation.known import Known
from rawrag.conversation.requests import Circumstances
from rawrag.conversation.settings import Scope
from rawrag.conversation.thread import ThreadMessage, Turn, asks_to_forget, is_ours, is_whole, steps, turns
from rawrag.conversation.window import Past

KEPT_BUDGETS = 4  # the bound on the excerpts that earlier turns keep
WINDOWS_BUDGET = 4000  # stands in for the budget of a preset that has none


class Earlier:
    """`past` are the turns to show, `kept` their excerpts, and `budget` what is left for the open turn's."""

    def __init__(self, scope: Scope, known: Known, around: Circumstances, blocks: Blocks, last: Request) -> None:
        self._scope, self._known, self._around, self._blocks = scope, known, around, blocks
        self._count, self.window = scope.memory.count_tokens, last.window
        self.copies = last.copies | {id: sources for each, sources in known.copies.items() for id in each.answers if id}

    def choose(self, thread: Sequence[ThreadMessage], current: Turn, stamps: Sequence[tuple[int, int]]) -> None:
        """`thread` ends before the open turn. `stamps` name the excerpts that the last request held."""
        settings, around = self._scope.settings, self._around
        presentable = (self._presentable(turn, not at) for at, turn in enumerate(turns(thread)))
        everything, last = [turn for turn in presentable if turn.messages], self.window
        before = self.past = window.shown(everything, last)
        slides = settings.recent_turns is not None and sum(bool(turn.place) for turn in before) > settings.recent_turns
        is_fresh = slides or around.no_prefix or around.is_silent or around.overflowed or settings.remember is False
        self.kept: dict[int, Block] = {} if is_fresh else self._blocks.of_turns(stamps)
        room = self._share_out(current)
        tokens = min(settings.window(around.model_window, around.limit), room)
        self.window = self._next_window(tokens, room, slides, current)
        if self.window != last:
            self.past = window.shown(everything, self.window)
        if around.steps_unseen:  # the memory holds the thread, so nobody else will bound what couldn't be stored
            self.past = window.slid(self.past, self._count, tokens, room, settings.recent_turns)
        places = {turn.place for turn in self.past}
        self.kept = {place: block for place, block in self.kept.items() if place in places}
        self.dropped = [each for turn in before if turn.place and turn.place not in places for each in turn.messages]
        self.messages = [message for turn in self.past for message in turn.messages]
        calls = {call.id for message in (*self.messages, *current) for call in message.calls} if self.copies else ()
        self.copies = {id: sources for id, sources in self.copies.items() if id in calls}

    @property
    def kept_tokens(self) -> int:
        return sum(block.tokens for block in self.kept.values())

    def make_room(self, tokens: int) -> bool:
        """Drops the kept excerpts, if so many more would pass their bound. Those that are still wanted come again."""
        if is_over := bool(self.kept) and tokens + self.kept_tokens > self._most_kept:
            self.kept = {}
        return is_over

    def is_stale(self, result: ThreadMessage, is_past: bool) -> bool:
        """Whether it recalled something that may no longer be shown. In a past turn, what can't be checked is stale."""
        if result.role != "tool":
            return False
        if sources := [source for id in result.answers for source in self.copies.get(id or "", ())]:
            return not self._blocks.hold(sources)
        return is_past and result.recalled and (self._around.steps_unseen or result.text.lstrip().startswith("{"))

    def _share_out(self, current: Turn) -> float:
        """Sets the bounds on excerpts, and gives the room that is left for turns."""
        room, budget = self._around.limit, self._scope.settings.budget
        earlier = [(message, turn.place) for turn in self.past for message in turn.messages]
        fixed = [each for each, place in earlier if not place and each.role == "system"] if room < math.inf else []
        room -= window.size([*fixed, *current], self._count) if room < math.inf else 0
        share = room / 2 if len(earlier) > len(fixed) else room
        self.budget = int(min(budget or math.inf, share - window.MESSAGE_TOKENS, 10**9))
        self._most_kept = min(KEPT_BUDGETS * (budget or WINDOWS_BUDGET), share)
        return room - max(min(self.kept_tokens + self.budget, share), 0)

    def _next_window(self, tokens: float, room: float, slides: bool, current: Turn) -> Window:
        past, count, last = self.past, self._count, self.window
        if not (slides or self._around.overflowed or window.is_over(past, count, tokens)):
            return last
        opening = next((node for node in map(self._known.node, current) if node and not node.erased), None)
        next_place = opening.place if opening else 1 + max((turn.place for turn in past), default=0)
        if self._around.overflowed:
            half = window.size((message for turn in past for message in turn.messages), count) / 2
            return window.cut(past, count, half, half, half, next_place, strict=True)
        if slides:
            stored = [turn for turn in past if turn.place]
            latest = stored[len(stored) - (self._scope.settings.recent_turns or 0) :]
            return window.cut(latest, count, tokens, tokens, room, next_place)
        cut = window.cut(past, count, tokens, tokens / 2, room, next_place)
        bare = sorted({*cut.bare, *(place for place in last.bare if place >= cut.start)})
        return replace(cut, bare=bare, is_strict=last.is_strict)

    def _presentable(self, turn: Turn, is_first: bool) -> Past:
        """A finished turn as it may be shown again: less what was erased, and what would copy that past a forget."""
        known = self._known
        node = known.node(turn[0]) if turn[0].role == "user" or is_first else None
        place = node.place if node else 0
        if len(turn) == 2 and turn[1].is_reply and not known.is_erased(turn[1]) and not (node and node.erased):
            return Past(turn, place)
        if (node and node.erased and turn[0].role == "user") or (asks_to_forget(turn) and not node):
            return Past([message for message in turn if message.role == "system"], 0)
        if asks_to_forget(turn):  # of which the store has kept only what is safe
            return Past(turn[:1], place)
        left = []
        for step in steps(turn):
            is_stale = any(self.is_stale(result, is_past=True) for result in step[1:])
            is_broken = (self._around.steps_unseen or bool(step[0].calls)) and bool(place) and not is_whole(step)
            is_only_ours = len(step) == 2 or all(is_ours(call.name) for call in step[0].calls)
            if not (is_broken or (is_stale and is_only_ours) or any(map(known.is_erased, step))):
                left += step
        return Past(left, place)
