"""What a file can hold for the store, checked."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from rawrag.errors import InputError
from rawrag.messages import Message, check_count, check_id, check_ids, check_message, check_optional_id
from rawrag.store.log import PINNED, PINNED_ALWAYS, instant
from rawrag.store.tombstones import DATE_MODULUS, Tombstone, session_key
from rawrag.transfer import format_1_ids
from rawrag.transfer.format_1_ids import Names
from rawrag.transfer.formats.fields import OLD_DATE, OLD_ROLE, OLD_TEXT, ONCE, Fields, date_of
from rawrag.transfer.formats.plain import BOOKKEEPING
from rawrag.transfer.owners import Owner

PINS = {PINNED: "pinned", PINNED_ALWAYS: "always"}
NAMELESS = "is_nameless"  # marks the fields of a message whose conversation has no id
_NOTES = {OLD_TEXT, OLD_ROLE, OLD_DATE, ONCE}
_LARGEST_COUNT = 1 << 62


@dataclass(frozen=True)
class Bookkeeping:
    """What a store knows of a message, and only its export carries."""

    dated_by_store: bool = False
    pin: int = 0
    archived_at: int | None = None
    folded_into: str | None = None
    superseded_by: str | None = None
    retired: bool = False
    uses: int = 0
    last_used_at: int | None = None
    follows: str | None = None
    """The id of the message before it in its thread; empty for none, and None if that went unsaid."""
    interim: bool = False
    abandoned: bool = False
    edited: bool = False
    former: bytes | None = None

    @property
    def keeper(self) -> str | None:
        """The id of the message that took this one's place."""
        return self.folded_into or self.superseded_by

    @classmethod
    def of(cls, fields: Fields) -> "Bookkeeping":
        pin = next((number for number, name in PINS.items() if name == fields.get("pin")), 0)
        if fields.get("pin") and not pin:
            raise InputError('pin must be "pinned" or "always".')
        archived, used = (date_of(fields.get(key), key) for key in ("archived_at", "last_used_at"))
        return cls(
            dated_by_store=fields.get("dated_by_store") is True,
            pin=pin,
            archived_at=instant(archived) if archived else None,
            folded_into=check_optional_id(fields.get("folded_into"), "folded_into"),
            superseded_by=check_optional_id(fields.get("superseded_by"), "superseded_by"),
            retired=fields.get("retired") is True,
            uses=_count(fields, "uses"),
            last_used_at=instant(used) if used else None,
            follows=fields.get("follows") and check_id(fields["follows"], "follows"),
            interim=fields.get("interim") is True,
            abandoned=fields.get("abandoned") is True,
            edited=fields.get("edited") is True,
            former=bytes.fromhex(fields.get("former") or "") or None,
        )


class Origin(NamedTuple):
    """Which of a file's conversations a message is in."""

    document: str
    session_id: str | None
    is_nameless: bool
    """Then `session_id` is made from the text, and must not be stored."""


class OldForm(NamedTuple):
    """A message as 0.1.0 imported it."""

    ids: tuple[str, str]
    """Its own or a made-up one, and the one that it got if that was taken."""
    session_id: str | None
    text: str
    date: datetime | None


class ImportedMessage(NamedTuple):
    owner: Owner
    id: str | None
    message: Message
    bookkeeping: Bookkeeping | None
    origin: Origin
    item: int
    """The number of the document's item that it came from."""
    old: OldForm | None
    once: bool
    """Whether its text may recur in many chats, and is kept once."""


class Obsolete(NamedTuple):
    """What is not to be stored, though 0.1.0 may have stored it."""

    owner: Owner
    old: OldForm | None


class Erased(NamedTuple):
    """With no tombstone, it is format 1's mark, which holds in every session."""

    owner: Owner
    id: str
    tombstone: Tombstone | None = None
    follows: str | None = None


class Regrets(NamedTuple):
    owner: Owner
    regrets: int


class Window(NamedTuple):
    """A drop-in's recent turns in a session: the `kept` messages, and then all after the message `after`."""

    owner: Owner
    session_id: str
    after: str | None
    kept: list[str]


Entry = ImportedMessage | Obsolete | Erased | Regrets | Window


def entry_of(fields: Fields, owner: Owner, origin: Origin, item: int, names: Names) -> Entry:
    if "role" not in fields:
        if "erased" in fields:
            return _erased(fields, owner)
        if window := fields.get("window"):
            session_id, after = (check_optional_id(window.get(key), key) for key in ("session_id", "after"))
            return Window(owner, session_id or "", after, check_ids(window["kept"], "kept"))
        return Regrets(owner, _count(fields, "regrets"))
    id, old = fields.get("id") or None, _old_form(fields, names)
    if fields["content"] is None:
        return Obsolete(owner, old)
    bookkeeping = {key: fields.pop(key) for key in BOOKKEEPING if key in fields}
    message = check_message({key: value for key, value in fields.items() if key not in _NOTES}, "", None, None)
    known = Bookkeeping.of(bookkeeping) if bookkeeping else None
    return ImportedMessage(owner, id, message, known, origin, item, old, ONCE in fields)


def count_messages(entries: Iterable[Entry]) -> int:
    return sum(isinstance(entry, ImportedMessage) for entry in entries)


def _old_form(fields: Fields, names: Names) -> OldForm | None:
    if (text := fields.get(OLD_TEXT, fields["content"])) is None:
        return None
    id = check_optional_id(fields.get("id") or None, "id") or names.message_id(fields)
    ids = id, format_1_ids.digest(id, fields.get("session_id"), text)
    return OldForm(ids, fields.get("session_id"), text, fields.get(OLD_DATE, fields.get("created_at")))


def _erased(fields: Fields, owner: Owner) -> Erased:
    id, known = check_id(fields["erased"], "erased"), Bookkeeping.of(fields)
    if not known.former:
        return Erased(owner, id)
    session_id, agent_id = (check_optional_id(fields.get(key), key) or "" for key in ("session_id", "agent_id"))
    date_check = None if fields.get("date_check") is None else _count(fields, "date_check") % DATE_MODULUS
    kind = check_id(fields["kind"], "kind")
    tombstone = Tombstone(
        0, id, session_key(session_id), agent_id, kind, None, int(known.interim), known.former, date_check
    )
    return Erased(owner, id, tombstone, known.follows)


def _count(fields: Fields, key: str) -> int:
    return min(check_count(fields.get(key) or 0, key, 0), _LARGEST_COUNT)
