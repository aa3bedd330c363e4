"""Makes a thread's next request: the last one, and then only what is new, unless something forces a cut."""

import hashlib
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from rawrag.context import Context
from rawrag.conversation import open_prompts, window
from rawrag.conversation.blocks import Block, Blocks
from rawrag.conversation.given import Given, Request, TurnRecord, missing
from rawrag.conversation.lookups import QUERY_CHARACTERS, Source
from rawrag.conversation.recent import Recent
from rawrag.conversation.recording import Known
from rawrag.conversation.settings import Scope
from rawrag.conversation.thread import Shown, ThreadMessage, Turn, asks_to_forget, is_ours, is_whole, steps, turns
from rawrag.conversation.window import Past
from rawrag.store import turns as stored_turns
from rawrag.text.digests import digest, fingerprint
from rawrag.text.gist import gist

KEPT_BUDGETS = 4  # the bound on the excerpts that earlier turns keep
WINDOWS_BUDGET = 4000  # stands in for the budget of a preset that has none
LOOK_BACK = 8  # turns, in which to find this agent's last request
EARLIER_TURNS = 3  # that a recall is told of
PRUNE_EVERY = 32  # turns, on average
WITHDRAWN = "This result is no longer available. Search again if you need it."

_unstored: Recent[TurnRecord] = Recent()  # of turns under way whose questions aren't stored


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
    sizes: dict[str, int]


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


def turn_key(scope: Scope, thread: Sequence[ThreadMessage], at: int) -> Hashable:
    """Names the turn of the question at that position, within this process."""
    name = thread[at].id or hash(tuple(message.text for message in thread[: at + 1]))
    return scope.user_key, scope.session_id, scope.agent_id, name


def end_turn(scope: Scope, key: Hashable) -> None:
    _unstored.pop(key)
    open_prompts.let_go(key, scope.memory.index(scope.user_id))


def save(scope: Scope, record: TurnRecord, left: Sequence[int], epoch: int | None) -> bool:
    """`left` are the turns that have left the prompt. False if an erasure has come in between."""
    with scope.memory.writing(scope.user_id, durable=False) as writer:  # if it is lost, the next request is a cut
        if epoch is not None and writer.state.epoch != epoch:
            return False
        stored_turns.put(writer.database, writer.connection, record.row(scope.user_id, scope.agent_id))
        stored_turns.release(writer.connection, scope.user_id, scope.agent_id, left)
        if not record.given.stamp % PRUNE_EVERY:
            stored_turns.prune(writer.connection, scope.user_id)
    return True


def unbind(scope: Scope, place: int) -> None:
    with scope.memory.writing(scope.user_id) as writer:
        stored_turns.unbind(writer.connection, scope.user_id, scope.agent_id, place)


class Prompting:
    """One request. `at` is the position of the open question, and `start` that of the turn's first message."""

    def __init__(
        self, scope: Scope, thread: Sequence[ThreadMessage], start: int, at: int, known: Known, around: Circumstances
    ) -> None:
        self.scope, self.known, self.around, self.count = scope, known, around, scope.memory.count_tokens
        self.earlier, self.current = turns(thread[:start]), list(thread[start:])
        self.question, self.steps, self.key = thread[at], list(thread[at + 1 :]), turn_key(scope, thread, at)
        node = known.node(self.question)
        self.place = node.place if node and not node.erased else 0
        self.is_read_only = scope.settings.remember is False
        self.is_saved = bool(self.place) and not self.is_read_only

    def prompt(self) -> Prompt | None:
        """None if an erasure overtook it."""
        if (held := open_prompts.held(self.key)) and (self.around.steps_unseen or asks_to_forget(self.steps)):
            return Prompt([*held.shown, *map(Shown, self.steps[held.steps :])])
        open_prompts.let_go(self.key)
        self.blocks = Blocks(self.scope)
        prior, own = self._prior()
        request, past, kept, dropped = self._earlier_turns(prior, own)
        if self.around.is_silent:
            return Prompt([each._replace(unbound=True) for each in self._shown(past, {}, "", request)])
        recall, epoch = None, self.blocks.index.epoch if self.blocks.index else None
        block = self._same_again(own, request, kept)
        if not block:
            block, recall = self._recall(past, kept)
        request.kept = [(place, each.given.stamp) for place, each in kept.items()]
        shown = self._shown(past, kept, block.text, request)
        record = self._bind(shown, prior, own, request, block.given, kept)
        if not self.is_saved:
            _unstored.put(self.key, record)
        elif record != own:
            before = [place for place, _ in prior.request.kept] + [prior.place] if prior else []
            left = [place for place in before if place not in kept and place != self.place]
            if not save(self.scope, record, left, epoch):
                return None
        shown[: request.bound_from] = [
            each._replace(unbound=True) if each.message.role == "assistant" else each
            for each in shown[: request.bound_from]
        ]
        if self.blocks.index:
            open_prompts.note(self.blocks.index, self.key, open_prompts.OpenPrompt(shown, len(self.steps)))
        return Prompt(shown, recall, record, dropped, epoch)

    def _prior(self) -> tuple[TurnRecord | None, TurnRecord | None]:
        """The record of the thread's last request; and the same again if that was for this very turn."""
        if not self.is_saved and (self.steps or self.question.id) and (own := _unstored.get(self.key)):
            return own, own
        nodes = (self.known.node(turn[0]) for turn in self.earlier[-LOOK_BACK:])
        places = [node.place for node in nodes if node] + [self.place] * self.is_saved
        if not places:
            return None, None
        with self.scope.memory.reading(self.scope.user_id) as reader:
            row = reader.latest_turn(self.scope.agent_id, places)
        prior = TurnRecord.of(row) if row else None
        return prior, prior if prior and self.is_saved and prior.place == self.place else None

    def _earlier_turns(
        self, prior: TurnRecord | None, own: TurnRecord | None
    ) -> tuple[Request, list[Past], dict[int, Block], Turn]:
        """The turns to show, the excerpts that they keep, and the messages that have just left."""
        settings, around = self.scope.settings, self.around
        last = prior.request if prior else Request()
        request = Request(last.window, copies=last.copies | self._new_copies())
        everything = [each for turn in self.earlier if (each := self._presentable(turn, request.copies)).messages]
        before = past = window.shown(everything, request.window)
        slides = settings.recent_turns is not None and sum(bool(turn.place) for turn in past) > settings.recent_turns
        stamps = last.kept + (
            [(prior.place, prior.given.stamp)] if prior and not own and not prior.given.is_empty else []
        )
        kept = (
            {}
            if slides or around.no_prefix or around.is_silent or around.overflowed or self.is_read_only
            else self.blocks.of_turns(stamps)
        )

        unstored = [message for turn in past if not turn.place for message in turn.messages]
        room = around.limit - (window.size([*unstored, *self.current], self.count) if around.limit < math.inf else 0)
        share = room / 2 if any(turn.place for turn in past) else room
        self.budget = int(min(settings.budget or math.inf, share - window.MESSAGE_TOKENS, 10**9))
        self.most_kept = min(KEPT_BUDGETS * (settings.budget or WINDOWS_BUDGET), share)
        room -= max(min(sum(block.tokens for block in kept.values()) + self.budget, share), 0)
        tokens = min(settings.window(around.model_window, around.limit), room)
        if slides:
            stored = [turn for turn in past if turn.place]
            request.window = window.cut(
                stored[len(stored) - (settings.recent_turns or 0) :],
                self.count,
                tokens,
                tokens,
                room,
                self._next_place(),
            )
        elif around.overflowed:
            half = window.size((message for turn in past for message in turn.messages), self.count) / 2
            request.window = window.cut(past, self.count, half, half, half, self._next_place(), strict=True)
        elif window.is_over(past, self.count, tokens):
            cut = window.cut(past, self.count, tokens, tokens / 2, room, self._next_place())
            request.window = replace(
                cut,
                bare=sorted({*cut.bare, *(at for at in last.window.bare if at >= cut.start)}),
                is_strict=last.window.is_strict,
            )
        if request.window != last.window:
            past = window.shown(everything, request.window)
        places = {turn.place for turn in past}
        calls = {
            call.id
            for turn in (*(each.messages for each in past), self.current)
            for message in turn
            for call in message.calls
        }
        request.copies = {id: sources for id, sources in request.copies.items() if id in calls}
        dropped = [message for turn in before if turn.place and turn.place not in places for message in turn.messages]
        return request, past, {place: block for place, block in kept.items() if place in places}, dropped

    def _next_place(self) -> int:
        return self.place or 1 + max((node.place for nodes in self.known.nodes.values() for node in nodes), default=0)

    def _new_copies(self) -> dict[str, list[Source]]:
        return {id: sources for message, sources in self.known.copies.items() for id in message.answers if id}

    def _presentable(self, turn: Turn, copies: dict[str, list[Source]]) -> Past:
        """A finished turn as it may be shown again: less what was erased, and what would copy that past a forget."""
        known = self.known
        node = known.node(turn[0]) if turn[0].role == "user" or turn is self.earlier[0] else None
        place = node.place if node else 0
        if len(turn) == 2 and turn[1].is_reply and not known.is_erased(turn[1]) and not (node and node.erased):
            return Past(turn, place)
        if (node and node.erased and turn[0].role == "user") or (asks_to_forget(turn) and not node):
            return Past([message for message in turn if message.role == "system"], 0)
        if asks_to_forget(turn):  # of which the store has kept only what is safe
            return Past(turn[:1], place)
        left = []
        for step in steps(turn):
            is_stale = any(self._is_stale(result, copies, is_past=True) for result in step[1:])
            is_broken = (self.around.steps_unseen or bool(step[0].calls)) and bool(place) and not is_whole(step)
            is_only_ours = len(step) == 2 or all(is_ours(call.name) for call in step[0].calls)
            if not (is_broken or (is_stale and is_only_ours) or any(map(known.is_erased, step))):
                left += step
        return Past(left, place)

    def _is_stale(self, result: ThreadMessage, copies: dict[str, list[Source]], is_past: bool) -> bool:
        """Whether it recalled something that may no longer be shown. In a past turn, what can't be checked is stale."""
        if result.role != "tool":
            return False
        if sources := [source for id in result.answers for source in copies.get(id or "", ())]:
            return not self.blocks.hold(sources)
        return is_past and result.recalled and result.text.lstrip().startswith("{")

    def _same_again(self, own: TurnRecord | None, request: Request, kept: dict[int, Block]) -> Block | None:
        """What the turn was given at its earlier steps, if all that this rested on still holds."""
        if not own or self.around.overflowed or own.request.window != request.window:
            return None
        basis = own.given.question, own.given.shared, [place for place, _ in own.request.kept]
        is_same = basis == (self._question_check(), list(self.scope.settings.shared), list(kept))
        return self.blocks.write(own.given) if is_same else None

    def _question_check(self) -> int:
        return fingerprint(digest(self._text(self.question)))

    def _text(self, message: ThreadMessage) -> str:
        return self.known.outdated.get(message, message.text)

    def _recall(self, past: Sequence[Past], kept: dict[int, Block]) -> tuple[Block, Recall]:
        """Chooses the best excerpts as if from nothing, and gives those that the prompt lacks."""
        scope, settings, now = self.scope, self.scope.settings, self.scope.settings.now()
        recent = [message for turn in past for message in turn.messages]
        query, context = gist(self._text(self.question), QUERY_CHARACTERS), Context()
        if self.budget > 0:
            said = [each for turn in past[-EARLIER_TURNS:] for each in turn.words if each.role != "system"]
            context = scope.memory.recall(
                query,
                user_id=scope.user_id,
                max_tokens=self.budget if settings.budget or self.around.limit < math.inf else None,
                min_score=settings.min_score,
                earlier=[{"role": each.role, "content": gist(self._text(each), QUERY_CHARACTERS)} for each in said],
                for_agent=settings.agent_id,
                now=now,
                shared=settings.shared,
                exclude=[
                    node.id
                    for each in (*recent, *self.current)
                    for node in self.known.nodes.get(each, ())
                    if not node.erased
                ],
                record_use=not self.is_read_only,
            )

        def written() -> Block:
            given = Given(now.isoformat(), settings.time_zone, self._question_check(), list(settings.shared))
            held = [each for block in kept.values() for each in block.given.excerpts]
            given.excerpts = self.blocks.references(missing(context.excerpts, held))
            given.speakers = context.imitated if given.excerpts else []
            stated = [block.given.moment.date() for block in kept.values()][-1:]
            given.states_date = "{today}" in scope.memory.preset.template and stated != [now.date()]
            block = self.blocks.write(given)
            if not block or (block.tokens > self.budget and not given.excerpts and self.around.limit < math.inf):
                return Block(replace(given, excerpts=[], states_date=False), "", 0)
            return block

        block = written()
        if kept and block.tokens + sum(each.tokens for each in kept.values()) > self.most_kept:
            room = min(self.budget, self.most_kept - self.budget)
            for place in reversed(list(kept)):
                if (room := room - kept[place].tokens) < 0:
                    del kept[place]
            block = written()
        sizes = {
            "recalled_tokens": block.tokens if block.given.excerpts else 0,
            "recent_turns": len(past),
            "recent_tokens": window.size(recent, self.count),
            "question_tokens": window.size([self.question], self.count),
        }
        return block, Recall(query, context, sizes)

    def _shown(self, past: Sequence[Past], kept: dict[int, Block], own: str, request: Request) -> list[Shown]:
        excerpts = {turn.messages[0]: kept[turn.place].text for turn in past if turn.place in kept}
        excerpts[self.question] = own
        earlier = [message for turn in past for message in turn.messages]
        texts = self.known.outdated | {
            message: WITHDRAWN
            for messages, is_past in ((earlier, True), (self.current, False))
            for message in messages
            if self._is_stale(message, request.copies, is_past)
        }
        return [Shown(message, excerpts.get(message, ""), texts.get(message)) for message in (*earlier, *self.current)]

    def _bind(
        self,
        shown: Sequence[Shown],
        prior: TurnRecord | None,
        own: TurnRecord | None,
        request: Request,
        given: Given,
        kept: dict[int, Block],
    ) -> TurnRecord:
        """Finds whether this request extends the last. If not, all thinking up to here is left out, for good."""
        last = prior.request if prior else Request()
        stamps = iter([*(block.given.stamp for block in kept.values() if block.text), given.stamp])
        hasher, before = hashlib.sha256(repr([digest(self.around.preamble), *self.blocks.basis[1:]]).encode()), None
        for at, (message, excerpts, text, _) in enumerate(shown, 1):
            said = digest(message.text if text is None else text)
            hasher.update(
                b"%s %d %d %d;" % (message.role.encode(), said, message.shape, next(stamps, 0) if excerpts else 0)
            )
            if at == last.length:
                before = hasher.hexdigest()[:32]
        whole: str | None = hasher.hexdigest()[:32]
        may_extend = (own or not (self.is_read_only or self.around.no_prefix)) and last.window == request.window
        extends = (
            prior and may_extend and before and before == prior.digest and self._answers(shown[last.length :], last)
        )
        request.length, request.bound_from = len(shown), last.bound_from if extends else len(shown)
        is_repeat = extends and len(shown) == last.length
        request.last_place = (
            last.last_place
            if is_repeat
            else self.blocks.index.places[-1]
            if self.blocks.index and self.blocks.index.places
            else 0
        )
        if own and not extends and self.around.steps_unseen:
            whole = None  # its steps so far are bound to the request before
        nodes = [node for each in shown for node in self.known.nodes.get(each.message, ())]
        is_apart = all(node.session_id == self.scope.session_id for node in nodes)
        return TurnRecord(self.place, given, request, whole, self.scope.session_id if is_apart else None)

    def _answers(self, added: Sequence[Shown], last: Request) -> bool:
        """Whether all that the model has said since the last request was said in answer to it."""
        messages = [each.message for each in added]
        replies = [message for message in messages if message.role == "assistant"]
        if self.around.steps_unseen:
            is_one_answer = all(
                each.role != "assistant" for turn in turns(messages) if turn[0].role == "user" for each in turn
            )
        else:
            is_one_answer = replies in ([], messages[:1])
        is_new = all(node.place > last.last_place for reply in replies for node in self.known.nodes.get(reply, ()))
        return is_one_answer and is_new and not self.known.has_returned
