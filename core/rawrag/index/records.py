"""One user's messages in memory, and the numbers that stand for their sessions, speakers and the like."""

import bisect
import copy
from collections.abc import Hashable, Sequence
from typing import Generic, Self, TypeVar

from rawrag.index.columns import KINDS, NOT_FOLDED, USER
from rawrag.messages import kind_of
from rawrag.policy import DAY
from rawrag.store.log import PINNED_ALWAYS, StoredMessage
from rawrag.text.roles import CUSTOM_INSTRUCTIONS, FACT

T = TypeVar("T", bound=Hashable)

_RECORD_BYTES = 500  # what Python spends beside a record's text
_BLANK = StoredMessage("", 0, "", "", "", "", None, 0, None, 0, None, None, None, "", abandoned=1)


class Codes(dict[T, int], Generic[T]):
    """Numbers values as they come. A number is never given twice."""

    given = 0

    def __missing__(self, value: T) -> int:
        self[value], self.given = self.given, self.given + 1
        return self.given - 1

    def __copy__(self) -> Self:
        twin = type(self)(self)
        twin.given = self.given
        return twin


class Records:
    """In order of arrival. One that was erased leaves a blank, so that the others keep their positions."""

    def __init__(self) -> None:
        self.records: list[StoredMessage] = []
        self.places: list[int] = []
        self.position_of_id: dict[str, int] = {}
        self.follows: list[int] = []  # for each record, the place of the one before it in its session
        self.always: list[int] = []  # the records that go into every context
        self.folded: dict[int, list[StoredMessage]] = {}  # by the place of the message that stands for them
        self.sessions: Codes[str] = Codes()
        self.agents: Codes[str] = Codes()
        self.names: Codes[str | None] = Codes()
        self.metadata: Codes[str | None] = Codes()
        self.people: set[str] = set()  # the names under which users have spoken
        self._sittings: Codes[tuple[int, int]] = Codes()
        self._last_place: dict[int, int] = {}  # by session
        self._text_bytes = 0
        self.names[None]

    def position(self, place: int) -> int:
        return bisect.bisect_left(self.places, place)

    def _append(self, records: Sequence[StoredMessage]) -> None:
        for position, record in enumerate(records, len(self.records)):
            session = self.sessions[record.session_id]
            self.places.append(record.place)
            self.follows.append(self._last_place.get(session, 0))
            self._last_place[session] = record.place
            self.records.append(record)
            self._enter(position, record)

    def _enter(self, position: int, record: StoredMessage) -> None:
        self.position_of_id[record.id] = position
        self._text_bytes += _RECORD_BYTES + record.content.__sizeof__() + len(record.metadata or "")
        if record.name and kind_of(record.role) == USER:
            self.people.add(record.name)
        if record.pin == PINNED_ALWAYS:
            bisect.insort(self.always, position)
        if record.folded_into is not None:
            bisect.insort(self.folded.setdefault(record.folded_into, []), record)

    def _twin(self) -> Self:
        """One that may be changed while a recall still reads this one."""
        twin = copy.copy(self)
        vars(twin).update(
            (name, copy.copy(each)) for name, each in vars(self).items() if isinstance(each, list | dict | set)
        )
        return twin

    def _replace(self, position: int, new: StoredMessage | None) -> None:
        """Erases the record, if there is no new one."""
        old = self.records[position]
        del self.position_of_id[old.id]
        self.always = [each for each in self.always if each != position]
        for place in {old.folded_into, (new or old).folded_into}:
            if place is not None:  # a list of its own, which `_enter` may add to
                self.folded[place] = [each for each in self.folded.get(place, ()) if each is not old]
        self.records[position] = new or _BLANK._replace(user_id=old.user_id, place=old.place)
        if new:
            self._enter(position, new)
        elif self._last_place[session := self.sessions[old.session_id]] == old.place:
            self._last_place[session] = self.follows[position]
        else:
            self.follows[self.follows.index(old.place, position)] = self.follows[position]

    def _traits(self, record: StoredMessage) -> tuple[int, ...]:
        """Its passages' values in the columns `OF_MESSAGE`."""
        imported, extracted = record.role == CUSTOM_INSTRUCTIONS, bool(extractor(record))
        session = self.sessions[record.session_id]
        return (
            self._sittings[session, record.created_at // DAY],
            record.created_at,
            KINDS.index(USER if imported or extracted else kind_of(record.role)),
            session,
            self.agents[record.agent_id],
            self.names[record.name],
            self.metadata[record.metadata],
            record.archived_at is not None,
            NOT_FOLDED if record.folded_into is None else record.folded_into,
            record.abandoned,
            imported,
            extracted,
        )


def extractor(record: StoredMessage) -> str | None:
    """The other memory that extracted this fact about the user, if it is one."""
    by = record.notes.get("extracted_by") if record.role == FACT else None
    return str(by) if by else None
