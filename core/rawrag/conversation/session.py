"""A conversation that we hold for the caller, as a framework's memory object does. Its window is in the store."""

import hashlib
import json
import math
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from rawrag.conversation import recording, window
from rawrag.conversation.link import Link
from rawrag.conversation.recalling import Recalled, recall_once
from rawrag.conversation.thread import Prompt
from rawrag.conversation.utterances import Turn, Utterance, asks_to_forget, name_results, steps, turns, uses_our_tools
from rawrag.messages import MAX_METADATA_CHARACTERS, Message, check_id, kind_of
from rawrag.store import log, threads, users
from rawrag.store.log import Record
from rawrag.store.threads import Mark

LONGEST_WINDOW = 1024  # in messages

Position = tuple[int, float]  # (0, n) for the nth of a list that was set; (1, place) for what came after
Placed = list[tuple[Position, Utterance]]
Revive = Callable[[dict[str, Any], str], Utterance]  # builds a message again from its form and its text


class Session:
    """What may not be stored is held by this object alone, so that the conversation still runs on."""

    def __init__(self, link: Link, user_id: str | None, session_id: str | None, revive: Revive | None = None) -> None:
        self.link, self._revive = link, revive
        self.user_id = check_id(user_id, "user_id")
        self.id = secrets.token_hex(16) if session_id is None else check_id(session_id, "session_id")
        self._lock = threading.RLock()
        self._mark: Mark | None = None
        self._held: Placed = []
        self._oversized: dict[str, list[Utterance]] = {}  # by id: messages whose forms are too large to store
        self._shown: dict[str, str] = {}  # the fingerprints of messages that the caller has a copy of, by id

    def put(self, utterances: Sequence[Utterance]) -> None:
        with self._lock:
            said = [self._identified(utterance) for utterance in utterances]
            with self.link.outages():
                self._put(said)
                return
            self._held += [((2, 0), utterance) for utterance in said]

    def prompt(self, question: str | None = None, limit: float = math.inf) -> Prompt:
        """For the open question, or for one that hasn't been put yet. `limit` bounds it all, in tokens."""
        with self._lock, self.link.outages():
            link, count = self.link, self.link.memory.count_tokens
            instructions, past = self._split(self._read(self.link.recent_turns + 1))
            is_open = past and past[-1][0].role == "user" and not past[-1][-1].is_reply
            current = past.pop() if is_open and question in (None, past[-1][0].text) else []
            asked = current[0] if current else None if question is None else Utterance("user", question)
            budget = link.max_tokens or link.memory.preset.max_tokens
            if limit < math.inf:
                limit -= window.size([*instructions, *(current or filter(None, [asked]))], count, limit)
                budget = int(min(budget or limit, limit / 2 if past else limit - window.MESSAGE_TOKENS))
                limit -= max(budget, 0) + window.MESSAGE_TOKENS if asked else 0
            past = window.recent(past, count, link.recent_tokens, link.recent_turns, limit)
            kept = [*instructions, *(utterance for turn in past for utterance in turn), *current]
            ids = [utterance.id for utterance in kept if utterance.id]
            recalled = recall_once(link, self.user_id, self.id, asked, past, ids, budget) if asked else Recalled()
            return Prompt(kept, current[0] if current else None, recalled)
        return Prompt([utterance for _, utterance in self._held], None, Recalled())

    def everything(self) -> list[Utterance]:
        """Since the last reset, and with no excerpts."""
        with self._lock, self.link.outages():
            instructions, said = self._split(self._read(None))
            is_open = said and not said[-1][-1].is_reply and not asks_to_forget(said[-1])
            current = said.pop() if is_open else []
            shown = [*instructions, *(each for turn in said for each in window.presentable(turn)), *current]
            self._shown |= {each.id: self._fingerprint(each) for each in shown if each.id}
            return shown
        return [utterance for _, utterance in self._held]

    def set(self, utterances: Sequence[Utterance], *, only_if_new: bool = False) -> None:
        """Makes these the window. It erases nothing, and stores only what the session has never had."""
        with self._lock, self.link.outages():
            given = [self._identified(utterance) for utterance in utterances]
            name_results(given)
            given, known = self._recognised(
                [each for turn in turns(given) if not asks_to_forget(turn) for each in turn]
            )
            messages, unstored = self._as_messages([each for each in given if each.id not in known], interim=False)
            if only_if_new and not messages and self.link.remember is not False:
                return
            recording.record(self.link, self.user_id, self.id, messages, retries=False)
            database = self.link.memory.database
            with database.read() as connection:
                ids = [utterance.id or "" for utterance in given]
                places = {row.id: row.place for row in log.by_id(connection, self.user_id, ids)}
                state = users.state(connection, self.user_id)
            self._mark = Mark(state.places if state else 0, tuple(places.get(id, 0) for id in ids))
            self._held = [((0, at), each) for at, each in enumerate(given) if each in unstored]
            if self.link.remember is not False:
                with database.write() as connection:
                    threads.set_mark(database, connection, self.user_id, self.id, self._mark)
            if messages:
                recording.end_turn(self.link, self.user_id, self.id)

    def _put(self, said: list[Utterance]) -> None:
        said = [each for each in said if each.role != "assistant" or each.text or each.calls or each.form]
        if not said:
            return
        finished = said[-1].is_reply
        turn: Turn = []
        if self._held or any(each.calls or each.role == "tool" for each in said):
            turn = turns(self._read(1))[-1:][0] if said[0].role != "user" and self._read(1) else []
        name_results([*turn, *said])
        # A call without text is stored with its first result, which may come in a later put.
        waiting = [each for each in turn[-1:] if each.calls and not each.text and said[0].answers in each.calls]
        unstored: list[Utterance] = []
        messages: list[Message] = []
        for at, part in enumerate(turns([*waiting, *said])):
            earlier = [each for each in turn if each not in waiting] if at == 0 else []
            if asks_to_forget([*earlier, *part]):
                recording.withdraw(self.link, self.user_id, [each.id for each in earlier if each.id])
                held = [each for _, each in self._held]
                unstored += [each for each in earlier if each not in held] + part
            else:
                new, left = self._as_messages(part, interim=not finished)
                messages += new
                unstored += left
        ids = recording.record(self.link, self.user_id, self.id, messages, retries=True)
        self._held = [(position, each) for position, each in self._held if each not in waiting]
        if unstored:
            self._hold(unstored, [*turn, *said], dict(zip((message.id for message in messages), ids, strict=True)))
        if finished:
            recording.end_turn(self.link, self.user_id, self.id)

    def _hold(self, unstored: list[Utterance], order: list[Utterance], stored: dict[str | None, str]) -> None:
        """Keeps each in this object, just before the next message that was stored."""
        self._read(0)  # which lets go of what another object's reset has ended
        with self.link.memory.database.read() as connection:
            places = {row.id: row.place for row in log.by_id(connection, self.user_id, list(stored.values()))}
            state = users.state(connection, self.user_id)
        place, held = (state.places if state else 0) + 1, []
        for utterance in reversed(order):
            place = places.get(stored.get(utterance.id, ""), place)
            if utterance in unstored:
                held.append(((1, place - 0.5), utterance))
        self._held += reversed(held)

    def _as_messages(self, said: Sequence[Utterance], interim: bool) -> tuple[list[Message], list[Utterance]]:
        """What to store, and the utterances that are left over."""
        messages, unstored = [], []
        for step in steps(list(said)):
            carried: list[Utterance] = []
            for utterance in step:
                if not recording.may_store(self.link, self.user_id, self.id, utterance):
                    unstored.append(utterance)
                elif utterance.calls and not utterance.text:
                    carried = [utterance]
                else:
                    parts, carried = [*carried, utterance], []
                    forms = [each.form for each in parts if each.form and not uses_our_tools(each)]
                    if forms and len(json.dumps(forms)) > MAX_METADATA_CHARACTERS - 100:
                        self._oversized = dict([*self._oversized.items(), (utterance.id or "", parts)][-16:])
                        forms = []
                    is_interim = interim and utterance.role != "user" and not utterance.is_reply
                    messages.append(recording.as_message(utterance, forms=forms, interim=is_interim))
            unstored += carried
        return messages, unstored

    def _read(self, most_turns: int | None) -> list[Utterance]:
        """The window, or at least its last turns."""
        with self.link.memory.database.read() as connection:
            mark = threads.mark(connection, self.user_id, self.id)
            if self.link.remember is False:  # such an object's own mark isn't stored
                mark = self._mark or mark
            if self._mark not in (None, mark):
                self._held = []
            self._mark = mark
            most = None if most_turns is None else 2 * most_turns + 2
            while True:
                rows = threads.last_rows(connection, self.user_id, self.id, most, mark.after)
                placed = [((1, float(row.place)), row) for row in rows]
                if most is None or len(rows) < most:
                    order = {place: at for at, place in list(enumerate(mark.kept))[-(most or len(mark.kept)) :]}
                    kept = [
                        ((0, float(order[row.place])), row) for row in log.by_place(connection, self.user_id, [*order])
                    ]
                    placed = sorted(kept, key=lambda item: item[0]) + placed
                if most is None or most >= LONGEST_WINDOW or (len(rows) < most and len(mark.kept) <= most):
                    break
                if sum(kind_of(row.role) == "user" for _, row in placed) >= (most_turns or 0):
                    break
                most *= 4
        found = [(position, utterance) for position, row in placed for utterance in self._revived(row)]
        if self._held:
            found = sorted(found + self._held, key=lambda item: item[0])
        return [utterance for _, utterance in found]

    def _revived(self, row: Record) -> list[Utterance]:
        if row.id in self._oversized:
            return self._oversized[row.id]
        if self._revive and (forms := recording.notes_of(row).get("forms")):
            own = replace(self._revive(forms[-1], row.content), id=row.id, name=row.name)
            return [*(self._revive(form, "") for form in forms[:-1]), own]
        # A summary, or an imported system prompt, is for recall alone.
        return [Utterance(kind, row.content, row.id, row.name)] if (kind := kind_of(row.role)) != "summary" else []

    def _recognised(self, given: list[Utterance]) -> tuple[list[Utterance], frozenset[str | None]]:
        """Those that weren't erased, with the ids of their stored copies; and those ids."""
        if not given:
            return [], frozenset()
        with self.link.memory.database.read() as connection:
            rows = threads.last_rows(connection, self.user_id, self.id, None)
            erased = {
                id.partition("-")[0] for id in threads.erased_with_prefix(connection, self.user_id, self._prefix())
            }
            erased |= {self._shown[id] for id in log.erased_among(connection, self.user_id, list(self._shown))}
        copies = defaultdict(list)
        for row in rows:
            copies[kind_of(row.role), row.content].append(row.id)
        known: set[str | None] = set()
        kept = []
        for step in reversed(steps(given)):
            for utterance in reversed(step):
                if utterance.calls and not utterance.text:
                    if any(result.id in known for result in step[1:]):
                        known.add(utterance.id)  # its result carries it
                elif ids := copies[utterance.role, utterance.text]:
                    utterance.id = ids.pop()
                    known.add(utterance.id)
                elif self._fingerprint(utterance) in erased:
                    continue
                kept.append(utterance)
        # The calls that an erased question led to would store its words again.
        whole = [each for step in steps(kept[::-1]) if len(step) > len(step[0].calls) for each in step]
        return whole, frozenset(known)

    def _identified(self, utterance: Utterance) -> Utterance:
        with self.link.outages():
            if (text := recording.without_excerpts(self.link, utterance.text)) != utterance.text:
                utterance = Utterance(utterance.role if text else "assistant", text, name=utterance.name)
        return replace(utterance, id=f"{self._fingerprint(utterance)}-{secrets.token_hex(8)}")

    def _prefix(self) -> str:
        return _digest(self.id, 8)

    def _fingerprint(self, utterance: Utterance) -> str:
        """Begins a message's id, so that a copy which comes back without one is still known to be erased."""
        return self._prefix() + _digest(f"{self.user_id}\0{self.id}\0{utterance.role}\0{utterance.text}", 5)

    @staticmethod
    def _split(utterances: list[Utterance]) -> tuple[list[Utterance], list[Turn]]:
        instructions = [utterance for utterance in utterances if utterance.role == "system"]
        return instructions, turns(utterance for utterance in utterances if utterance.role != "system")


def _digest(text: str, digits: int) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:digits]
