"""A session's messages since its last reset: the stored ones, and between them those that may not be stored."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from rawrag.conversation.recording import notes_of
from rawrag.conversation.settings import Settings
from rawrag.conversation.utterances import ThreadMessage
from rawrag.messages import MAX_METADATA_CHARACTERS, kind_of
from rawrag.store import log, threads, users
from rawrag.store.database import Connection
from rawrag.store.log import StoredMessage
from rawrag.store.threads import Mark

LONGEST_WINDOW = 1024  # in messages
MOST_OVERSIZED = 16

Position = tuple[int, float]  # (0, n) for the nth of a list that was set; (1, place) for what came after
Revive = Callable[[dict[str, Any], str], ThreadMessage]  # builds a message again from its form and its text


class Transcript:
    """What may not be stored is held by this object alone, so that the conversation still runs on."""

    def __init__(self, link: Settings, user_id: str, session_id: str, revive: Revive | None) -> None:
        self.link, self.user_id, self.session_id, self._revive = link, user_id, session_id, revive
        self.held: dict[ThreadMessage, Position] = {}
        self._mark: Mark | None = None
        self._oversized: dict[str | None, list[ThreadMessage]] = {}

    def read(self, most_turns: int | None = None) -> list[ThreadMessage]:
        """All of it, or at least its last turns."""
        with self.link.memory.database.snapshot() as connection:
            mark = self._current_mark(connection)
            most = None if most_turns is None else 2 * most_turns + 2
            while len(rows := self._last_rows(connection, mark, most)) >= (most or 0) and most and most_turns:
                if most >= LONGEST_WINDOW or sum(kind_of(row.role) == "user" for _, row in rows) >= most_turns:
                    break
                most *= 4
        found = [(utterance, position) for position, row in rows for utterance in self._revived(row)]
        if self.held:
            found = sorted([*found, *self.held.items()], key=lambda item: item[1])
        return [utterance for utterance, _ in found]

    def start_over(self, given: Sequence[ThreadMessage], unstored: Collection[ThreadMessage]) -> None:
        """Makes it these utterances, which but for the unstored ones are in the store by now."""
        database = self.link.memory.database
        with database.snapshot() as connection:
            places, last = self._places(connection, given)
        self._mark = Mark(last, tuple(places.get(utterance.id, 0) for utterance in given))
        self.held = {utterance: (0, at) for at, utterance in enumerate(given) if utterance in unstored}
        if self.link.remember is not False:
            with database.write() as connection:
                threads.set_mark(database, connection, self.user_id, self.session_id, self._mark)

    def hold(self, said: Sequence[ThreadMessage], unstored: Collection[ThreadMessage]) -> None:
        """Keeps each unstored one just before the next of `said` that was stored."""
        with self.link.memory.database.snapshot() as connection:
            self._current_mark(connection)
            places, last = self._places(connection, said)
        place, positions = last + 1, {}
        for utterance in reversed(said):
            place = places.get(utterance.id, place)
            positions[utterance] = 1, place - 0.5
        earlier = {utterance: position for utterance, position in self.held.items() if utterance not in unstored}
        self.held = earlier | {utterance: positions[utterance] for utterance in said if utterance in unstored}

    def forms(self, parts: list[ThreadMessage]) -> list[dict[str, Any]]:
        """What to store beside the last one's text. If that is too large, such as a big image, it is kept here."""
        forms = [part.form for part in parts if part.form]
        if not forms or len(json.dumps(forms)) < MAX_METADATA_CHARACTERS - 100:
            return forms
        self._oversized = dict([*self._oversized.items(), (parts[-1].id, parts)][-MOST_OVERSIZED:])
        return []

    def _current_mark(self, connection: Connection) -> Mark:
        if self._mark is None or self.link.remember is not False:  # a read-only object's own mark isn't stored
            mark = threads.mark(connection, self.user_id, self.session_id)
            if self._mark not in (None, mark):  # another object has reset the session
                self.held = {}
            self._mark = mark
        return self._mark

    def _last_rows(self, connection: Connection, mark: Mark, most: int | None) -> list[tuple[Position, StoredMessage]]:
        later = threads.last_rows(connection, self.user_id, self.session_id, most, mark.after)
        order = [(place, at) for at, place in enumerate(mark.kept) if place]
        if most is not None:
            order = order[max(len(order) + len(later) - most, 0) :]
        rows = {row.place: row for row in log.by_place(connection, self.user_id, [place for place, _ in order])}
        kept: list[tuple[Position, StoredMessage]] = [((0, at), rows[place]) for place, at in order if place in rows]
        return kept + [((1, row.place), row) for row in later]

    def _places(self, connection: Connection, said: Sequence[ThreadMessage]) -> tuple[dict[str | None, int], int]:
        """Of those that are stored, by id; and the user's last place."""
        rows = log.by_id(connection, self.user_id, [utterance.id for utterance in said if utterance.id])
        state = users.state(connection, self.user_id)
        return {row.id: row.place for row in rows}, state.places if state else 0

    def _revived(self, row: StoredMessage) -> list[ThreadMessage]:
        if row.id in self._oversized:
            return self._oversized[row.id]
        if self._revive and (forms := notes_of(row).get("forms")):
            own = replace(self._revive(forms[-1], row.content), id=row.id, name=row.name)
            return [*(self._revive(form, "") for form in forms[:-1]), own]
        kind = kind_of(row.role)
        return [] if kind == "summary" else [ThreadMessage(kind, row.content, row.id, row.name)]
