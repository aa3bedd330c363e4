"""Holds a conversation's thread for a framework whose memory object is expected to."""

import hashlib
import threading
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

from rawrag.conversation import open_prompts, prompting
from rawrag.conversation.conversation import Conversation
from rawrag.conversation.parts import without_excerpts
from rawrag.conversation.recording import Rules, record
from rawrag.conversation.requests import Circumstances, Prompt
from rawrag.conversation.settings import Scope, Settings
from rawrag.conversation.thread import (
    Part,
    Shown,
    ThreadMessage,
    Turn,
    asks_to_forget,
    is_whole,
    name_results,
    steps,
    turns,
    uses_our_tools,
)
from rawrag.conversation.transcript import Revive, Transcript
from rawrag.messages import check_id, check_optional_id
from rawrag.write import races


class Session:
    """Its thread is in the store, so that outlasts the object and the process."""

    def __init__(
        self, settings: Settings, user_id: str | None, session_id: str | None, revive: Revive | None = None
    ) -> None:
        named = check_optional_id(session_id, "session_id")
        self.scope = Scope(settings, check_id(user_id, "user_id"), named or uuid.uuid4().hex, not named)
        self._conversation, self._transcript = Conversation.of(self.scope), Transcript(self.scope, revive)
        self._revive = revive
        self._open: Turn = []  # the turn that was put here, until its answer is
        self._asked: tuple[ThreadMessage, Prompt, float] | None = (
            None  # a question that was prompted for before it was put
        )
        self._lock = threading.RLock()

    def __deepcopy__(self, memo: object) -> Self:
        """A copy must carry on the same conversation."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.scope.settings, self.scope.user_id, self.scope.session_id, self._revive)

    @property
    def question(self) -> str | None:
        """The one that was put here, and awaits its answer."""
        return self._open[0].text if self._open else None

    def put(self, messages: Sequence[ThreadMessage]) -> None:
        with races.begun(), self._lock:
            with self.scope.settings.outages():
                if said := self._prepared(messages):
                    self._put(said)
                return
            self._transcript.held |= dict.fromkeys(messages, (1, float("inf")))

    def prompt(self, question: str | None, around: Circumstances) -> Prompt:
        """For the open question, or for one that hasn't been put yet."""
        settings, began = self.scope.settings, races.began()
        with self._lock, settings.outages():
            most_turns = float("inf") if settings.recent_turns is None else settings.recent_turns
            thread = self._transcript.read(
                min(settings.window(around.model_window, around.limit), around.limit), most_turns
            )
            past, current = self._apart(thread, question)
            if is_early := not current:
                asked = self._asked[0] if self._asked and self._asked[0].text == question else None
                current = [asked or ThreadMessage("user", question or "", uuid.uuid4().hex, fresh=True)]
            around = replace(around, steps_unseen=True, is_silent=is_early and question is None)
            prompt = self._conversation.prepare([*past, *current], len(past), Rules(is_open=not is_early), around)
            if is_early and question is None:
                del prompt.shown[-1]
            elif is_early:
                self._asked, prompt.is_early = (current[0], prompt, began), True
            return prompt
        return Prompt([Shown(message) for message in self._transcript.held])

    def everything(self) -> list[ThreadMessage]:
        """Since the last reset, with no excerpts and nothing else that would copy text past a forget."""
        with self._lock, self.scope.settings.outages():
            past, current = self._apart(self._transcript.read(), None)
            whole = (step for turn in turns(past) for step in steps(turn) if is_whole(step))
            return [*(each for step in whole if not any(map(uses_our_tools, step)) for each in step), *current]
        return list(self._transcript.held)

    def set(self, messages: Sequence[ThreadMessage], *, only_if_new: bool = False) -> None:
        """Makes these the recent turns. It erases nothing, and stores only what the store has never had."""
        scope = self.scope
        with races.begun(), self._lock:
            self._open, self._asked = [], None
            with scope.settings.outages():
                given = self._prepared(messages)
                rules = Rules(
                    0, is_open=False, forks=not only_if_new, regenerates=True, format_1_id=self._format_1_ids()
                )
                known = record(scope, given, rules)
                if known.is_changed:
                    scope.settings.embed(scope.user_id, len(turns(given)))
                if known.is_changed or not only_if_new or scope.is_unnamed or scope.settings.remember is False:
                    # What an erased question led to may repeat it.
                    left = [turn[:1] if asks_to_forget(turn) else turn for turn in turns(given)]
                    safe = (
                        each for turn in left for each in turn if each.role == "system" or not known.is_erased(turn[0])
                    )
                    self._transcript.start_over([each for each in safe if not each.recalled], known)
                return
            self._transcript.held = {message: (0, at) for at, message in enumerate(messages)}

    def _put(self, said: Turn) -> None:
        """Some turns, a turn, or its next part."""
        transcript, (after, follows_a_set) = self._transcript, self._transcript.end()
        earlier = [] if said[0].role == "user" else self._open or self._apart(transcript.read(most_turns=0), None)[1]
        asked, self._asked = self._asked, None
        asked = asked if asked and (said[0].role, said[0].text) == ("user", asked[0].text) else None
        for message in said:
            message.id, message.fresh = asked[0].id if asked and message is said[0] else uuid.uuid4().hex, True
        thread, is_finished = [*earlier, *said], said[-1].is_reply
        is_one_turn = len(turns(thread)) == 1
        rules = Rules(0, is_open=is_one_turn, is_finished=is_finished, edits=False, forks=follows_a_set, after=after)
        with races.begun(asked[2] if asked else None):
            known = (self._conversation.finish if is_finished else self._conversation.store)(thread, rules)
        if (node := known.node(said[0])) and said[0].role == "user":
            said[0].id, said[0].parts = node.id, None  # a retry goes by the id of its first copy
            open_prompts.let_go(prompting.turn_key(self.scope, said, 0))
            if asked and (given := asked[1].record) and not node.erased and self.scope.settings.remember is not False:
                prompting.save(self.scope, replace(given, place=node.place), (), asked[1].epoch)
        # The answer's thinking is bound to steps that no later request will have as they were.
        is_inexact = any(each.is_step and (each not in known.nodes or each in known.abridged) for each in thread)
        if is_finished and is_inexact and (node := known.node(thread[0])) and self.scope.settings.remember is not False:
            prompting.unbind(self.scope, node.place)
        for turn in turns(thread):
            if asks_to_forget(turn):
                transcript.held = {message: at for message, at in transcript.held.items() if message not in turn}
            elif not known.is_erased(turn[0]):
                after = transcript.hold([message for message in turn if message not in transcript.held], known, after)
        last = turns(thread)[-1]
        self._open = last if _is_open(last) else []

    def _apart(self, thread: Turn, question: str | None) -> tuple[Turn, Turn]:
        """The past, with its instructions first; and the open turn, if it is that question's."""
        current = self._open if self._open and question in (None, self._open[0].text) else []
        if current:
            own = {message.id for message in current}
            thread = [message for message in thread if message.id not in own]
        past = turns(message for message in thread if message.role != "system")
        if not current and past and _is_open(past[-1]) and question in (None, past[-1][0].text):
            current = past.pop()
        current = [each for step in steps(current) if step[0].role not in ("tool", "system") for each in step]
        instructions = [message for message in (*thread, *self._open) if message.role == "system"]
        return [*dict.fromkeys(instructions), *(message for turn in past for message in turn)], current

    def _prepared(self, messages: Iterable[ThreadMessage]) -> Turn:
        """Without our own excerpts, or replies that hold nothing."""
        prepared = []
        for message in messages:
            text = without_excerpts(message.text, self.scope.memory.preset.template)
            if text or not (message.text or (message.is_reply and not message.form)):
                prepared.append(replace(message, text=text))
        name_results(prepared)
        return prepared

    def _format_1_ids(self) -> Callable[[Part], str | None] | None:
        """Format 1 began an id with digests of the session and the text, and its erasures kept the id."""
        scope = self.scope
        prefix = _sha256(scope.session_id)[:8]
        with scope.memory.reading(scope.user_id) as reader:
            marks = {id.partition("-")[0]: id for id in reader.format_1_ids(prefix)}

        def mark_of(part: Part) -> str | None:
            return marks.get(prefix + _sha256(f"{scope.user_id}\0{scope.session_id}\0{part.role}\0{part.text}")[:5])

        return mark_of if marks else None


def _is_open(turn: Turn) -> bool:
    return turn[0].role == "user" and not turn[-1].is_reply


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()
