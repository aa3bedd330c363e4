"""What the inspector and `rawrag show` display, as plain data. Nothing here writes, and secrets are masked."""

import itertools
import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

from rawrag.context import Excerpt
from rawrag.conversation.blocks import Blocks
from rawrag.conversation.given import Reference, TurnRecord
from rawrag.conversation.lookups import version
from rawrag.conversation.settings import Scope, Settings
from rawrag.errors import InputError
from rawrag.memory import Memory
from rawrag.messages import OURS, check_id, check_moment, kind_of
from rawrag.server.limits import Limits
from rawrag.store import archive, browsing
from rawrag.store.log import PINNED_ALWAYS, StoredMessage, instant, moment
from rawrag.store.reader import Reader
from rawrag.text import secrets

PAGE = 50
CHARACTERS = 4000  # of a message, until all of it is asked for
LINE = 200  # characters of a message in a list
BEST_EXCERPTS = 3  # of a turn, until all are asked for

E = TypeVar("E", Excerpt, Reference)
View = dict[str, Any]
Sources = dict[tuple[str, str], StoredMessage]  # by user and id


@dataclass(frozen=True)
class Views:
    memory: Memory
    limits: Limits = field(default_factory=Limits)
    page: int = PAGE

    def users(self, search: str = "", start: int = 0) -> View:
        search = search.strip() and check_id(search.strip(), "search")
        with self.memory.database.snapshot() as connection:
            total, rows = browsing.find_users(connection, search, self.limits.user_id, start, self.page)
        return {"total": total, "users": [row._asdict() | {"last": moment(row.last)} for row in rows]}

    def user(self, user_id: str) -> View:
        with self._reading(user_id) as reader:
            days = [
                (moment(day).date().isoformat(), count) for day, count in browsing.daily(reader.connection, user_id)
            ]
        return asdict(self.memory.stats(user_id)) | {"days": days}

    def profile(self, user_id: str) -> list[View]:
        excerpts = _merged(self.memory.profile(user_id=user_id).excerpts)
        with self._reading(user_id) as reader:
            records = {record.id: record for record in reader.by_id([each.message_id for each in excerpts])}
        return [
            line(record, each.start, each.stop) | {"always": _always(each, record)}
            for each in sorted(excerpts, key=lambda each: -each.score)
            if (record := records.get(each.message_id))
        ]

    def sessions(self, user_id: str, search: str = "", before: str | None = None, start: int = 0) -> View:
        """Newest first. With `before`, those that had begun by then."""
        until = None if before is None else instant(check_moment(before, "before"))
        with self._reading(user_id) as reader:
            rows = [
                row
                for row in browsing.sessions(reader.connection, user_id)
                if search.strip().casefold() in row.session_id.casefold() and (until is None or row.first < until)
            ]
            return {"total": len(rows), "sessions": [_session(reader, row) for row in rows[start : start + self.page]]}

    def session(self, user_id: str, session_id: str, start: int = 0, around: str | None = None) -> View:
        """A page of messages in order of arrival: from `start`, or the one that holds the message `around`."""
        with self._reading(user_id) as reader:
            places = browsing.places(reader.connection, user_id, session_id and check_id(session_id, "session_id"))
            for record in reader.by_id([check_id(around, "around")]) if around else ():
                start = places.index(record.place) // self.page * self.page if record.place in places else start
            start = min(start, max(len(places) - 1, 0) // self.page * self.page)  # an erasure may have emptied the page
            records = sorted(reader.by_place(places[start : start + self.page]), key=lambda record: record.place)
            turns = [(row.agent_id, TurnRecord.of(row)) for row in reader.turns([record.place for record in records])]
            keepers = {each.place: each for each in reader.by_place([abs(each.folded_into or 0) for each in records])}
        given: dict[int, list[View]] = {record.place: [] for record in records}
        sources = self._sources([each for _, turn in turns for each in turn.given.excerpts])
        for agent_id, turn in turns:
            given[turn.place].append(_turn(agent_id, turn, sources, BEST_EXCERPTS))
        messages = [
            _message(record) | {"archived": _archived(record, keepers), "given": given[record.place]}
            for record in records
        ]
        return {"total": len(places), "start": start, "page": self.page, "messages": messages}

    def message(self, user_id: str, message_id: str, reveal: bool = False, span: Sequence[int] = ()) -> View:
        """All of it. With a span, also its text before, in and after that."""
        with self._reading(user_id) as reader:
            record = stored(reader, message_id)
        ends = [0, *sorted(span), len(record.content)]
        parts = [text_of(record, start, stop, reveal) for start, stop in itertools.pairwise(ends)] if span else None
        return _message(record, len(record.content), reveal) | {"parts": parts}

    def turn(self, user_id: str, message_id: str) -> list[View]:
        """For each agent that took this question: all that it was given, and what earlier turns still held."""
        found = []
        with self._reading(user_id) as reader:
            for row in reader.turns([stored(reader, message_id).place]):
                turn = TurnRecord.of(row)
                stamps = dict(turn.request.kept)
                earlier = [TurnRecord.of(each) for each in reader.turns(list(stamps)) if each.agent_id == row.agent_id]
                held = [
                    each
                    for other in earlier
                    if other.given.stamp == stamps[other.place]
                    for each in other.given.excerpts
                ]
                found.append((row.agent_id, turn, held))
        sources = self._sources([each for _, turn, held in found for each in (*turn.given.excerpts, *held)])
        return [
            _turn(agent_id, turn, sources) | {"held": _excerpts(held, sources), "block": self._block(user_id, turn)}
            for agent_id, turn, held in found
        ]

    def _reading(self, user_id: str) -> AbstractContextManager[Reader]:
        return self.memory.reading(check_id(user_id, "user_id"))

    def _sources(self, references: Sequence[Reference]) -> Sources:
        sources: Sources = {}
        for user_id in filter(self.limits.admits, {each.user_id for each in references}):
            with self.memory.reading(user_id) as reader:
                records = reader.by_id([each.message_id for each in references if each.user_id == user_id])
            sources |= {(user_id, record.id): record for record in records}
        return sources

    def _block(self, user_id: str, turn: TurnRecord) -> str | None:
        """As the model got it. None if it can no longer be written, or if part of it is out of bounds."""
        settings = Settings(self.memory, shared=list(filter(self.limits.admits, turn.given.shared)))
        if not all(self.limits.admits(each.user_id) for each in turn.given.excerpts):
            return None
        block = Blocks(Scope(settings, user_id, "", True)).write(turn.given)
        return secrets.mask_secrets(block.text) if block else None


def stored(reader: Reader, message_id: str) -> StoredMessage:
    if not (found := reader.by_id([check_id(message_id, "message_id")])):
        raise InputError(f"This user has no message with the id {message_id!r}. It may have been erased.")
    return found[0]


def text_of(record: StoredMessage, start: int, stop: int, reveal: bool = False) -> str:
    return secrets.masked(record.content, () if reveal else secrets.find(record.content), start, stop)


def line(record: StoredMessage, start: int = 0, stop: int = LINE) -> View:
    """A stretch of a message, with who said it and where."""
    about = {name: value for name, value in record.details().items() if name != "metadata"}
    cut = {"text": text_of(record, start, stop), "span": (start, stop), "length": len(record.content)}
    return about | cut | {"id": record.id, "kind": kind_of(record.role)}


def _message(record: StoredMessage, most: int = CHARACTERS, reveal: bool = False) -> View:
    given = {name: value for name, value in record.details()["metadata"].items() if name != OURS}
    metadata = json.dumps(given, indent=2, ensure_ascii=False) if given else ""
    return line(record, 0, most) | {
        "text": text_of(record, 0, most, reveal),
        "secrets": 0 if reveal else len(secrets.find(record.content)),
        "metadata": metadata if reveal else secrets.mask_secrets(metadata)[:CHARACTERS],
        "pin": "always" if record.pin == PINNED_ALWAYS else "kept" if record.pin else None,
        "abandoned": bool(record.abandoned),
        "edited": bool(record.edited),
    }


def _session(reader: Reader, row: browsing.SessionRow) -> View:
    places = browsing.opening(reader.connection, reader.user_id, row.session_id)
    first = min(
        reader.by_place(places), key=lambda record: (kind_of(record.role) != "user", places.index(record.place))
    )
    return row._asdict() | {"first": moment(row.first), "last": moment(row.last), "opening": text_of(first, 0, LINE)}


def _archived(record: StoredMessage, keepers: dict[int, StoredMessage]) -> View | None:
    if record.archived_at is None:
        return None
    if not (keeper := keepers.get(abs(record.folded_into or 0))):
        return {"why": "retired" if record.folded_into == archive.RETIRED else "stale", "kept": None}
    why = "summarised" if archive.is_summary(keeper) else "repeat" if archive.is_folded(record) else "superseded"
    return {"why": why, "kept": line(keeper)}


def _always(excerpt: Excerpt | Reference, record: StoredMessage | None) -> str | None:
    """Why it comes whatever is asked, if it does."""
    return "instruction" if excerpt.standing else "pin" if record and record.pin == PINNED_ALWAYS else None


def _turn(agent_id: str, turn: TurnRecord, sources: Sources, most: int | None = None) -> View:
    return {
        "agent_id": agent_id or None,
        "count": len(_merged(turn.given.excerpts)),
        "excerpts": _excerpts(turn.given.excerpts, sources, most),
        "earlier_turns": len(turn.request.kept),
        "struck": not turn.given.stamp,
    }


def _excerpts(references: Sequence[Reference], sources: Sources, most: int | None = None) -> list[View]:
    """Best first, and then those that always come. One whose source has changed or is out of reach has no text."""
    found = [(each, sources.get(each[:2])) for each in _merged(references)]
    found.sort(key=lambda pair: (bool(_always(*pair)), -pair[0].score, pair[1].place if pair[1] else 0))
    return [
        {"score": each.score, "always": _always(each, record)}
        | (line(record, each.start, each.stop) if record and version(record) == each.version else {})
        for each, record in found[:most]
    ]


def _merged(references: Sequence[E]) -> list[E]:
    """Those that overlap are one stretch in the prompt. It gets the best of their scores."""
    found: list[E] = []
    for each in sorted(references, key=lambda each: (each.standing, each)):
        last = found[-1] if found else None
        if last and (last[:2], last.standing) == (each[:2], each.standing) and each.start <= last.stop:
            found[-1] = last._replace(stop=max(last.stop, each.stop), score=max(last.score, each.score))
        else:
            found.append(each)
    return found
