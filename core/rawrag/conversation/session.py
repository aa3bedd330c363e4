"""A conversation that we hold for the caller, as a framework's memory object does."""

import math
import secrets
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace

from rawrag.conversation import recording, window
from rawrag.conversation.copies import Copies
from rawrag.conversation.recalling import Prompt, Recalled, let_go, recall_once
from rawrag.conversation.settings import Settings
from rawrag.conversation.transcript import Revive, Transcript
from rawrag.conversation.utterances import ThreadMessage, Turn, asks_to_forget, name_results, steps, turns
from rawrag.messages import Message, check_id


class Session:
    """Its recent turns are in the store, so they outlast the object and the process."""

    def __init__(
        self, link: Settings, user_id: str | None, session_id: str | None, revive: Revive | None = None
    ) -> None:
        self.link = link
        self.user_id = check_id(user_id, "user_id")
        self.id = secrets.token_hex(16) if session_id is None else check_id(session_id, "session_id")
        self._transcript = Transcript(link, self.user_id, self.id, revive)
        self._copies = Copies(self.user_id, self.id)
        self._asked: ThreadMessage | None = None  # the question that was put here, until its answer is
        self._lock = threading.RLock()

    def put(self, utterances: Sequence[ThreadMessage]) -> None:
        with self._lock:
            with self.link.outages():
                said = turns(self._prepared(utterances))
                if len(said) > 2:  # a history, which is stored in one transaction but for its two ends
                    self._put(said[0])
                    self._put_past([each for turn in said[1:-1] if not asks_to_forget(turn) for each in turn])
                    del said[:-1]
                for turn in said:
                    self._put(turn)
                return
            self._transcript.held |= dict.fromkeys(utterances, (1, math.inf))

    def prompt(self, question: str | None = None, limit: float = math.inf) -> Prompt:
        """For the open question, or for one that hasn't been put yet. `limit` bounds it all, in tokens."""
        with self._lock, self.link.outages():
            link, count = self.link, self.link.memory.count_tokens
            instructions, past = _apart(self._transcript.read(link.recent_turns + 1))
            current: Turn = []
            if past and _is_open(past[-1]) and question in (None, past[-1][0].text):
                current = [each for step in steps(past.pop()) if step[0].role != "tool" for each in step]
            elif self._asked and question == self._asked.text:  # one of its own tools has erased it
                current = [self._asked]
            asked = current[0] if current else None if question is None else ThreadMessage("user", question)
            if asked and not current:
                recording.catch_up(link, self.user_id, ())

            budget = link.max_tokens or link.memory.preset.max_tokens
            if limit < math.inf:
                limit -= window.size([*instructions, *(current or filter(None, [asked]))], count, limit)
                budget = int(min(budget or limit, (limit / 2 if past else limit) - window.MESSAGE_TOKENS))
                limit -= max(budget, 0) + window.MESSAGE_TOKENS if asked else 0
            past = window.recent(past, count, link.recent_tokens, link.recent_turns, limit)
            kept = [*instructions, *(utterance for turn in past for utterance in turn), *current]
            ids = [utterance.id for utterance in kept if utterance.id]
            recalled = recall_once(link, self.user_id, asked, past, ids, budget) if asked else Recalled()
            return Prompt(kept, current[0] if current else None, recalled)
        held = list(self._transcript.held)
        return Prompt(held, turns(held)[-1][0] if held and _is_open(turns(held)[-1]) else None, Recalled())

    def everything(self) -> list[ThreadMessage]:
        """Since the last reset, and with no excerpts."""
        with self._lock, self.link.outages():
            instructions, past = _apart(self._transcript.read())
            current = past.pop() if past and _is_open(past[-1]) else []
            shown = [*instructions, *(each for turn in past for each in window.presentable(turn)), *current]
            self._copies.hand_out(shown)
            return shown
        return list(self._transcript.held)

    def set(self, utterances: Sequence[ThreadMessage], *, only_if_new: bool = False) -> None:
        """Makes these the recent turns. It erases nothing, and stores only what the session has never had."""
        with self._lock:
            self._asked = None
            with self.link.outages():
                given = self._prepared(utterances)
                name_results(given)
                with self.link.memory.database.snapshot() as connection:
                    given, known = self._copies.recognise(connection, given)
                messages, unstored = self._as_messages([each for each in given if each not in known], interim=False)
                if messages:
                    recording.record(self.link, self.user_id, self.id, messages)
                    recording.embed(self.link, self.user_id, len(turns(given)))
                if messages or not only_if_new or self.link.remember is False:
                    self._transcript.start_over(given, unstored)
                return
            self._transcript.held = {utterance: (0, at) for at, utterance in enumerate(utterances)}

    def _put(self, said: Turn) -> None:
        """A turn, or its next part."""
        transcript, finished = self._transcript, said[-1].is_reply
        earlier: Turn = []
        if said[0].role == "user":
            self._asked = said[0]
        elif transcript.held or any(each.calls or each.role == "tool" for each in said):
            earlier = next((turn for turn in turns(transcript.read(1))[-1:] if _is_open(turn)), [])
        name_results(whole := [*earlier, *said])

        if asks_to_forget(whole):
            recording.withdraw(self.link, self.user_id, [each.id for each in earlier if each.id])
            transcript.hold(whole, frozenset(whole))
        else:
            # A call without text is stored with its first result, which may come in a later put.
            waiting = [each for each in earlier[-1:] if not each.text and said[0].answers in each.calls]
            messages, unstored = self._as_messages([*waiting, *said], interim=not finished)
            asked = [self._asked.id] if self._asked and self._asked.id else []
            ids = recording.record(self.link, self.user_id, self.id, messages, answering=asked)
            if messages and messages[0].id == said[0].id:
                said[0].id = ids[0]  # a retry goes by the id of its first copy
            for utterance in waiting:
                transcript.held.pop(utterance, None)
            if unstored:
                transcript.hold([*waiting, *said], unstored)
        if finished:
            let_go(self.link, self.user_id, self._asked)
            self._asked = None
            recording.embed(self.link, self.user_id)

    def _put_past(self, said: list[ThreadMessage]) -> None:
        name_results(said)
        messages, unstored = self._as_messages(said, interim=False)
        recording.record(self.link, self.user_id, self.id, messages)
        self._transcript.hold(said, unstored)
        recording.embed(self.link, self.user_id, len(turns(said)))

    def _as_messages(self, said: Turn, interim: bool) -> tuple[list[Message], frozenset[ThreadMessage]]:
        """What to store, and the utterances that are left over."""
        messages, unstored = [], []
        for step in steps(said):
            carried: list[ThreadMessage] = []
            for utterance in step:
                if not recording.may_store(self.link, self.user_id, self.id, utterance):
                    unstored.append(utterance)
                elif utterance.calls and not utterance.text:
                    carried = [utterance]
                else:
                    forms, carried = self._transcript.forms([*carried, utterance]), []
                    messages.append(recording.as_message(utterance, interim=interim, forms=forms))
            unstored += carried
        return messages, frozenset(unstored)

    def _prepared(self, utterances: Iterable[ThreadMessage]) -> list[ThreadMessage]:
        """With ids, and without our own excerpts or replies that hold nothing."""
        prepared = []
        for utterance in utterances:
            text = recording.without_excerpts(self.link, utterance.text)
            if text or not (utterance.text or (utterance.is_reply and not utterance.form)):
                prepared.append(utterance := replace(utterance, text=text))
                utterance.id = self._copies.new_id(utterance)
        return prepared


def _is_open(turn: Turn) -> bool:
    return turn[0].role == "user" and not turn[-1].is_reply


def _apart(utterances: list[ThreadMessage]) -> tuple[list[ThreadMessage], list[Turn]]:
    """The instructions, and the turns."""
    instructions = [utterance for utterance in utterances if utterance.role == "system"]
    return instructions, turns(utterance for utterance in utterances if utterance.role != "system")
