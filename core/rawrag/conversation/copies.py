"""Knows a session's messages when a caller sends them back without their ids."""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Iterable

from rawrag.conversation.utterances import ThreadMessage, Turn, asks_to_forget, steps, turns
from rawrag.messages import kind_of
from rawrag.store import log, threads
from rawrag.store.database import Connection

FINGERPRINT_DIGITS = 5  # enough to tell one session's messages apart, and too few to give their text back


class Copies:
    """An id begins with a fingerprint of its message, so the id that an erasure leaves still stops a copy."""

    def __init__(self, user_id: str, session_id: str) -> None:
        self.user_id, self.session_id = user_id, session_id
        self._prefix = _digest(session_id)[:8]
        self._handed_out: dict[str, str] = {}  # fingerprints by id, for messages that got their ids elsewhere

    def new_id(self, utterance: ThreadMessage) -> str:
        return f"{self._fingerprint(utterance)}-{secrets.token_hex(8)}"

    def hand_out(self, utterances: Iterable[ThreadMessage]) -> None:
        foreign = (each for each in utterances if not (each.id or "").startswith(self._prefix))
        self._handed_out |= {each.id: self._fingerprint(each) for each in foreign if each.id}

    def recognise(
        self, connection: Connection, given: list[ThreadMessage]
    ) -> tuple[list[ThreadMessage], set[ThreadMessage]]:
        """Those that weren't erased; and those of them that are stored, which get the ids that they have there."""
        if not given:
            return [], set()
        stored = defaultdict(list)
        for row in threads.last_rows(connection, self.user_id, self.session_id, None):
            stored[kind_of(row.role), row.content].append(row.id)
        known = set()
        for utterance in reversed(given):
            if (utterance.text or not utterance.calls) and (ids := stored[utterance.role, utterance.text]):
                utterance.id = ids.pop()
                known.add(utterance)
        known |= {step[0] for step in steps(given) if not step[0].text and not known.isdisjoint(step[1:])}

        marks = {id.partition("-")[0] for id in threads.erased_with_prefix(connection, self.user_id, self._prefix)}
        marks |= {self._handed_out[id] for id in log.erased_among(connection, self.user_id, list(self._handed_out))}
        erased = {each for each in given if each not in known and self._fingerprint(each) in marks}
        return [each for turn in turns(given) for each in _left_of(turn, known, erased)], known

    def _fingerprint(self, utterance: ThreadMessage) -> str:
        whole = f"{self.user_id}\0{self.session_id}\0{utterance.role}\0{utterance.text}"
        return self._prefix + _digest(whole)[:FINGERPRINT_DIGITS]


def _left_of(turn: Turn, known: set[ThreadMessage], erased: set[ThreadMessage]) -> Turn:
    """Whatever an erased message led to may repeat it, so none of that is new."""
    if turn[0] in erased or asks_to_forget(turn):
        return [utterance for utterance in turn if utterance in known]
    return [utterance for step in steps(turn) if erased.isdisjoint(step) for utterance in step]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()
