"""Makes a thread's next request: the last one, and then only what is new, unless something forces a cut."""

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from datetime import datetime

from rawrag.context import Context
from rawrag.conversation import open_prompts, prefixes, window
from rawrag.conversation.blocks import Block, Blocks
from rawrag.conversation.earlier import Earlier
from rawrag.conversation.given import Given, Request, TurnRecord, missing
from rawrag.conversation.known import Known
from rawrag.conversation.lookups import QUERY_CHARACTERS
from rawrag.conversation.recent import Recent
from rawrag.conversation.requests import Circumstances, Prompt, Recall
from rawrag.conversation.settings import Scope
from rawrag.conversation.thread import Shown, ThreadMessage, asks_to_forget
from rawrag.store import turns as stored_turns
from rawrag.text.digests import digest, fingerprint
from rawrag.text.gist import gist

LOOK_BACK = 8  # turns, in which to find this agent's last request
EARLIER_TURNS = 3  # that a recall is told of
KEEPING_FLOOR = 0.02  # an excerpt is paid for at every later turn, so a thread that has plenty takes no long shots
PRUNE_EVERY = 32  # turns, on average
WITHDRAWN = "This result is no longer available. Search again if you need it."

_unstored: Recent[TurnRecord] = Recent()  # of turns under way whose questions aren't stored


def turn_key(scope: Scope, thread: Sequence[ThreadMessage], at: int) -> Hashable:
    """Names the turn of the question at that position, within this process."""
    name = thread[at].id or hash(tuple(message.text for message in thread[: at + 1]))
    return scope.user_key, scope.session_id, scope.agent_id, name


def end_turn(key: Hashable) -> None:
    _unstored.pop(key)
    open_prompts.let_go(key)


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
        self.scope, self.known, self.around = scope, known, around
        # A question that got no answer seems to come with the next one. Once it is erased, it is of the past.
        start = next((each + 1 for each in reversed(range(start, at)) if known.is_erased(thread[each])), start)
        self.before, self.current = thread[:start], list(thread[start:])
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
        index, epoch = self.blocks.index, self.blocks.epoch
        prior, own = self._prior()
        last = prior.request if prior else Request()
        stamps = last.kept + ([(prior.place, prior.given.stamp)] if prior and not (own or prior.given.is_empty) else [])
        self.earlier = Earlier(self.scope, self.known, self.around, self.blocks, last)
        self.earlier.choose(self.before, self.current, stamps)
        if self.around.is_silent:
            return Prompt([each._replace(unbound=True) for each in self._shown("")])
        block, recall = self._same_again(own), None
        if not block:
            block, recall = self._recall()
        shown = self._shown(block.text)
        record = self._record(shown, block.given, prior, own)
        left = [place for place, _ in stamps if place not in self.earlier.kept]
        left += [prior.place] if prior and not own and prior.given.is_empty else []
        if not self.is_saved:
            _unstored.put(self.key, record)
        elif record != own and not save(self.scope, record, left, epoch):
            return None
        for at, each in enumerate(shown[: record.request.bound_from]):
            if each.message.role == "assistant":
                shown[at] = Shown(*each[:-1], unbound=True)
        if index:
            open_prompts.note(index, self.key, open_prompts.OpenPrompt(shown, len(self.steps)))
        return Prompt(shown, recall, record, self.earlier.dropped, epoch)

    def _prior(self) -> tuple[TurnRecord | None, TurnRecord | None]:
        """The record of the thread's last request; and the same again if that was for this very turn."""
        if not self.is_saved and (self.steps or self.question.id) and (own := _unstored.get(self.key)):
            return own, own
        questions = itertools.islice((each for each in reversed(self.before) if each.role == "user"), LOOK_BACK)
        if not (
            places := [node.place for node in map(self.known.node, questions) if node] + [self.place] * self.is_saved
        ):
            return None, None
        with self.scope.memory.reading(self.scope.user_id) as reader:
            row = reader.latest_turn(self.scope.agent_id, places)
        prior = TurnRecord.of(row) if row else None
        return prior, prior if prior and self.is_saved and prior.place == self.place else None

    def _same_again(self, own: TurnRecord | None) -> Block | None:
        """What the turn was given at its earlier steps, if all that this rested on still holds."""
        if not own or self.around.overflowed or own.request.window != self.earlier.window:
            return None
        basis = own.given.question, own.given.shared, [place for place, _ in own.request.kept]
        is_same = basis == (self._question_check(), list(self.scope.settings.shared), list(self.earlier.kept))
        return self.blocks.write(own.given) if is_same else None

    def _recall(self) -> tuple[Block, Recall]:
        """Chooses the best excerpts as if from nothing, and gives those that the prompt lacks."""
        earlier, now, count = self.earlier, self.scope.settings.now(), self.scope.memory.count_tokens
        query = gist(self._text(self.question), QUERY_CHARACTERS)
        context = self._context(query, now) if earlier.budget > 0 else Context()
        block = self._block(context, now)
        if earlier.make_room(block.tokens):
            block = self._block(context, now)
        recalled, question, turns = block.tokens if block.given.excerpts else 0, self.question, len(earlier.past)
        return block, Recall(
            query,
            context,
            lambda: {
                "recalled_tokens": recalled,
                "recent_turns": turns,
                "recent_tokens": window.size(earlier.messages, count),
                "question_tokens": window.size([question], count),
            },
        )

    def _context(self, query: str, now: datetime) -> Context:
        settings, earlier = self.scope.settings, self.earlier
        said = [each for turn in earlier.past[-EARLIER_TURNS:] for each in turn.words if each.role != "system"]
        nodes = (node for each in (*earlier.messages, *self.current) for node in self.known.nodes.get(each, ()))
        return self.scope.memory.recall(
            query,
            user_id=self.scope.user_id,
            max_tokens=earlier.budget if settings.budget or self.around.limit < math.inf else None,
            min_score=settings.min_score,
            earlier=[{"role": each.role, "content": gist(self._text(each), QUERY_CHARACTERS)} for each in said],
            for_agent=settings.agent_id,
            now=now,
            shared=settings.shared,
            exclude=[node.id for node in nodes if not node.erased],
            record_use=not self.is_read_only,
        )

    def _block(self, context: Context, now: datetime) -> Block:
        settings, preset, kept = self.scope.settings, self.scope.memory.preset, list(self.earlier.kept.values())
        given = Given(now.isoformat(), settings.time_zone, self._question_check(), list(settings.shared))
        held = [each for block in kept for each in block.given.excerpts]
        is_choosy = settings.min_score is None and preset.weights and self.earlier.kept_tokens > self.earlier.budget
        wanted = [each for each in context.excerpts if not is_choosy or each.standing or each.score >= KEEPING_FLOOR]
        given.excerpts = self.blocks.references(missing(wanted, held, context.hits if preset.weights else ()))
        given.speakers = context.imitated if given.excerpts else []
        is_stated = bool(kept) and kept[-1].given.moment.date() == now.date()
        given.states_date = "{today}" in preset.template and not is_stated
        block = self.blocks.write(given)
        if not block or (block.tokens > self.earlier.budget and not given.excerpts and self.around.limit < math.inf):
            return Block(replace(given, excerpts=[], states_date=False), "", 0)
        return block

    def _shown(self, own: str) -> list[Shown]:
        earlier = self.earlier
        excerpts = {
            turn.messages[0]: earlier.kept[turn.place].text for turn in earlier.past if turn.place in earlier.kept
        }
        excerpts[self.question] = own
        stale = [each for each in earlier.messages if each.role == "tool" and earlier.is_stale(each, is_past=True)]
        stale += [each for each in self.current if earlier.is_stale(each, is_past=False)]
        texts = self.known.outdated | dict.fromkeys(stale, WITHDRAWN)
        return [Shown(each, excerpts.get(each, ""), texts.get(each)) for each in (*earlier.messages, *self.current)]

    def _record(
        self, shown: Sequence[Shown], given: Given, prior: TurnRecord | None, own: TurnRecord | None
    ) -> TurnRecord:
        """Finds whether this request extends the last. If not, all thinking up to here is left out, for good."""
        earlier, around, last = self.earlier, self.around, prior.request if prior else Request()
        stamps = [*(block.given.stamp for block in earlier.kept.values() if block.text), given.stamp]
        before, whole = prefixes.digests([around.preamble, *self.blocks.basis[1:]], shown, stamps, last.length)
        extends = (
            bool(own or not (self.is_read_only or around.no_prefix))
            and bool(prior and before and before == prior.digest and last.window == earlier.window)
            and prefixes.answers(shown[last.length :], self.known, last.last_place, around.steps_unseen)
        )
        request = Request(
            earlier.window,
            [(place, block.given.stamp) for place, block in earlier.kept.items()],
            earlier.copies,
            length=len(shown),
            bound_from=last.bound_from if extends else len(shown),
            last_place=last.last_place if extends and len(shown) == last.length else self.blocks.last_place,
        )
        is_void = own and not extends and around.steps_unseen  # its steps so far are bound to the request before
        nodes = (node for each in shown for node in self.known.nodes.get(each.message, ()))
        is_apart = all(node.erased or node.session_id == self.scope.session_id for node in nodes)
        return TurnRecord(
            self.place, given, request, None if is_void else whole, self.scope.session_id if is_apart else None
        )

    def _question_check(self) -> int:
        return fingerprint(digest(self._text(self.question)))

    def _text(self, message: ThreadMessage) -> str:
        return self.known.outdated.get(message, message.text)
