"""What a turn was given, and what its last request held. From these references any process can write it again."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from rawrag.context import Excerpt, Hit
from rawrag.conversation.lookups import Source
from rawrag.recall import excerpts as layout
from rawrag.store.turns import StoredTurn


class Reference(NamedTuple):
    """An excerpt, and the version of the text that it was cut from."""

    user_id: str
    message_id: str
    start: int
    stop: int
    label: str
    score: float
    standing: bool
    follows: int
    version: int


@dataclass
class Given:
    now: str
    """As the turn began, with the user's offset."""
    zone: str | None
    question: int
    """A fingerprint, which tells if the question has been edited since."""
    shared: list[str]
    excerpts: list[Reference] = field(default_factory=list)
    speakers: list[str] = field(default_factory=list)
    states_date: bool = False
    layout: int = layout.VERSION
    stamp: int = field(default_factory=lambda: 1 + secrets.randbits(48))
    """Tells this from what the same turn was given at another try. An erasure that strikes an excerpt makes it 0."""

    @property
    def is_empty(self) -> bool:
        return not self.excerpts and not self.states_date

    @property
    def moment(self) -> datetime:
        return datetime.fromisoformat(self.now)

    @classmethod
    def of(cls, row: StoredTurn) -> "Given":
        given = cls(**json.loads(row.given))
        given.excerpts = [Reference(*each) for each in given.excerpts]
        return given


@dataclass
class Window:
    """Which of the earlier turns are shown. Turns go by the places of their questions."""

    start: int = 0
    bare: list[int] = field(default_factory=list)
    """Those that are shown without their tool steps."""
    is_strict: bool = False
    """After an overflow, even the turns before the start that aren't stored are left out."""


@dataclass
class Request:
    window: Window = field(default_factory=Window)
    kept: list[tuple[int, int]] = field(default_factory=list)
    """The earlier turns whose excerpts it held, each with their stamp."""
    copies: dict[str, list[Source]] = field(default_factory=dict)
    """By the id of a call: what its result had recalled."""
    length: int = 0
    """In messages."""
    bound_from: int = 0
    """The first message that came after the last cut."""
    last_place: int = 0
    """The user's, when it was first made. A reply from before then answered another request."""

    @classmethod
    def of(cls, row: StoredTurn) -> "Request":
        fields = json.loads(row.request or "{}")
        request = cls(**fields | {"window": Window(**fields.get("window", {}))})
        request.kept = [(place, stamp) for place, stamp in request.kept]
        request.copies = {id: [Source(*each) for each in sources] for id, sources in request.copies.items()}
        return request


@dataclass
class TurnRecord:
    place: int
    """Of its question, or 0 if that isn't stored."""
    given: Given
    request: Request
    digest: str | None
    session_id: str | None

    @classmethod
    def of(cls, row: StoredTurn) -> "TurnRecord":
        return cls(row.place, Given.of(row), Request.of(row), row.digest, row.session_id)

    def row(self, user_id: str, agent_id: str) -> StoredTurn:
        given, request = (json.dumps(each, default=vars, separators=(",", ":")) for each in (self.given, self.request))
        return StoredTurn(user_id, self.place, agent_id, self.session_id, 1, given, request, self.digest)


def missing(wanted: Sequence[Excerpt], held: Sequence[Reference], hits: Sequence[Hit]) -> list[Excerpt]:
    """What the prompt lacks. An outdated fact never comes without its correction, even if an earlier turn has that."""
    lacking = {each[:2] for each in _outside(wanted, held)}
    units = ([(hit.user_id, id) for id in hit.message_ids] for hit in hits if len(hit.message_ids) > 1)
    again = {key for unit in units if unit[0] in lacking for key in unit[1:]}
    return _outside(wanted, [each for each in held if each[:2] not in again])


def _outside(wanted: Sequence[Excerpt], held: Sequence[Reference]) -> list[Excerpt]:
    """An instruction counts as held only if it is shown as one."""
    of_message: dict[tuple[str, str], list[Excerpt]] = {}
    for each in held:
        of_message.setdefault(each[:2], []).append(Excerpt(*each[:-1]))
    found: list[Excerpt] = []
    for excerpt in wanted:
        others = (each for each in of_message.get(excerpt[:2], ()) if each.standing or not excerpt.standing)
        found += layout.outside(excerpt, others)
    return found
