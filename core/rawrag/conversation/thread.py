"""A conversation that the caller holds, in a checkpoint or a list, and hands over whole at every step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rawrag.conversation import recording, window
from rawrag.conversation.recalling import Prompt, Recalled, let_go, recall_once
from rawrag.conversation.settings import Settings
from rawrag.conversation.utterances import ThreadMessage, Turn, asks_to_forget, name_results, turns, uses_our_tools
from rawrag.store import log, threads


@dataclass(frozen=True)
class Thread:
    """`delegated` if the questions come from another agent, and not from the user."""

    link: Settings
    user_id: str
    session_id: str | None
    delegated: bool = False

    def prompt(self, past: list[ThreadMessage], current: list[ThreadMessage]) -> Prompt:
        """Stores the turn so far, and chooses what the model sees."""
        name_results(current)
        question = _last_question(current) or _last_question(past)
        with self.link.outages():
            just_stored = self._store(current, current, interim=True)
            earlier, ids = self._trimmed(turns(past))
            kept = [*(utterance for turn in earlier for utterance in turn), *current]
            if not question:
                return Prompt(kept, None, Recalled())
            in_prompt = [*ids, *just_stored]
            recalled = recall_once(self.link, self.user_id, question, earlier, in_prompt, self.link.max_tokens)
            return Prompt(kept, _last_question(kept), recalled)
        return Prompt(past + current, None, Recalled())

    def finish(self, current: list[ThreadMessage]) -> None:
        """Stores what came after the model's last prompt. All before it was stored as the model saw it."""
        name_results(current)
        last = max((at for at, utterance in enumerate(current) if utterance.role == "assistant"), default=len(current))
        with self.link.outages():
            self._store(current, current[last:], interim=self.delegated)
            let_go(self.link, self.user_id, _last_question(current))
            if not self.delegated:
                recording.embed(self.link, self.user_id)

    def bring(self, utterances: list[ThreadMessage]) -> None:
        """Stores a thread's past."""
        name_results(utterances)
        said = [utterance for turn in turns(utterances) if not asks_to_forget(turn) for utterance in turn]
        messages = list(map(recording.as_message, self._storable(said)))
        recording.record(self.link, self.user_id, self.session_id, messages)
        recording.embed(self.link, self.user_id, len(turns(said)))

    def _store(self, turn: Turn, part: Turn, interim: bool) -> list[str]:
        if asks_to_forget(turn):
            recording.withdraw(self.link, self.user_id, self._resolved(turn))
            return []
        messages = [recording.as_message(utterance, interim=interim) for utterance in self._storable(part)]
        asked = [utterance.id for utterance in turn if utterance.role == "user" and utterance.id]
        return recording.record(self.link, self.user_id, self.session_id, messages, answering=asked)

    def _storable(self, utterances: Sequence[ThreadMessage]) -> list[ThreadMessage]:
        said = (
            replace(
                utterance,
                role="assistant" if self.delegated and utterance.role == "user" else utterance.role,
                text=recording.without_excerpts(self.link, utterance.text),
                arguments="",
            )
            for utterance in utterances
            if utterance.id and (utterance.role == "user" or utterance.text.strip())
        )
        return [each for each in said if recording.may_store(self.link, self.user_id, self.session_id, each)]

    def _resolved(self, turn: Turn) -> list[str]:
        """The ids under which the turn is stored, with its question's first copy, or the question that delegated it."""
        session_id, asked = self.session_id or "", {utterance.text for utterance in turn if utterance.role == "user"}
        ids = [id for each in turn if each.id for id in (each.id, recording.alias(each.id, session_id))]
        with self.link.memory.database.snapshot() as connection:
            own = [row.id for row in log.by_id(connection, self.user_id, ids) if row.session_id == session_id]
            waiting = recording.unanswered(connection, self.user_id, session_id)
        return own + [row.id for row in waiting if row.content in asked or (self.delegated and row is waiting[0])]

    def _trimmed(self, past: list[Turn]) -> tuple[list[Turn], list[str]]:
        """The earlier turns that stay, and the ids of their stored copies. What isn't stored always stays."""
        if not past:
            return [], []
        stored, erased = self._look_up([each.id for turn in past for each in turn if each.id])
        ours: dict[int, Turn] = {}
        staying: dict[int, Turn] = {}
        opener = past[0][0]
        for at, turn in enumerate(past):
            retried = turn[0].text == opener.text and turn[0].id not in stored and turn[0].id not in erased
            opener = opener if retried else turn[0]
            left = [utterance for utterance in turn if utterance.id not in erased]
            if opener.id in stored and opener.id not in erased:
                ours[at] = left
            elif opener.id not in erased:
                staying[at] = window.presentable(left) if left != turn or any(map(uses_our_tools, turn)) else turn
        link = self.link
        recent = window.recent(list(ours.values()), link.memory.count_tokens, link.recent_tokens, link.recent_turns)
        staying |= zip(reversed(ours), reversed(recent), strict=False)
        # An instruction isn't stored either, so its last copy outlasts the turn that it came in.
        instructions = {each.text: (at, each) for at, turn in enumerate(past) for each in turn if each.role == "system"}
        for at, instruction in instructions.values():
            if instruction not in staying.setdefault(at, []):
                staying[at].append(instruction)
        kept = [turn for _, turn in sorted(staying.items()) if turn]
        shown = [utterance for turn in kept for utterance in turn]
        ids = [stored[utterance.id] for utterance in shown if utterance.id and utterance.id in stored]
        return kept, ids + self._copies([utterance for utterance in shown if utterance.id not in stored])

    def _look_up(self, ids: list[str]) -> tuple[dict[str, str], set[str]]:
        """Those that are stored, each with its id in the store, and those that were erased."""
        with self.link.memory.database.read() as connection:
            sessions = {row.id: row.session_id for row in log.by_id(connection, self.user_id, ids)}
            aliases = {
                recording.alias(id, self.session_id): id
                for id, session_id in sessions.items()
                if session_id != (self.session_id or "")
            }
            stored = {id: id for id in sessions}
            stored |= {aliases[row.id]: row.id for row in log.by_id(connection, self.user_id, list(aliases))}
            missing = [id for id in ids if id not in sessions]
            return stored, {
                aliases.get(id, id) for id in log.erased_among(connection, self.user_id, [*missing, *aliases])
            }

    def _copies(self, resent: list[ThreadMessage]) -> list[str]:
        """The stored messages that a caller has sent again under new ids."""
        if not (texts := {utterance.text for utterance in resent if utterance.text and utterance.role != "system"}):
            return []
        with self.link.memory.database.read() as connection:
            rows = threads.last_rows(connection, self.user_id, self.session_id or "", 4 * len(resent) + 16)
        return [row.id for row in rows if row.content in texts]


def _last_question(utterances: Sequence[ThreadMessage]) -> ThreadMessage | None:
    return next((utterance for utterance in reversed(utterances) if utterance.role == "user"), None)
