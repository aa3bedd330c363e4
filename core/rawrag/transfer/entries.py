"""What a file can hold for the store, checked."""

from dataclasses import dataclass
from typing import NamedTuple

from rawrag.errors import InputError
from rawrag.messages import Message, check_count, check_id, check_ids, check_message, check_optional_id
from rawrag.store.log import PINNED, PINNED_ALWAYS, instant
from rawrag.store.tombstones import DATE_MODULUS, Tombstone, session_key
from rawrag.transfer.format_1_ids import Names
from rawrag.transfer.formats.fields import Fields, date_of
from rawrag.transfer.formats.plain import BOOKKEEPING

PINS = {PINNED: "pinned", PINNED_ALWAYS: "always"}
NAMELESS = "is_nameless"  # marks the fields of a message whose conversation has no id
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


class ImportedMessage(NamedTuple):
    user_id: str
    id: str | None
    message: Message
    bookkeeping: Bookkeeping | None
    origin: Origin
    format_1_id: str


class Erased(NamedTuple):
    """With no tombstone, it is format 1's mark, which holds in every session."""

    user_id: str
    id: str
    tombstone: Tombstone | None = None
    follows: str | None = None


class Regrets(NamedTuple):
    user_id: str
    regrets: int


class Window(NamedTuple):
    """A drop-in's recent turns in a session: the `kept` messages, and then all after the message `after`."""

    user_id: str
    session_id: str
    after: str | None
    kept: list[str]


Entry = ImportedMessage | Erased | Regrets | Window


def entry_of(fields: Fields, user_id: str, document: str, names: Names) -> Entry:
    if "role" not in fields:
        if "erased" in fields:
            return _erased(fields, user_id)
        if window := fields.get("window"):
            session_id, after = (check_optional_id(window.get(key), key) for key in ("session_id", "after"))
            return Window(user_id, session_id or "", after, check_ids(window["kept"], "kept"))
        return Regrets(user_id, _count(fields, "regrets"))
    bookkeeping = {key: fields.pop(key) for key in BOOKKEEPING if key in fields}
    origin = Origin(document, fields.get("session_id"), fields.pop(NAMELESS, False))
    message, id = check_message(fields, user_id, None, None), fields.get("id") or None
    known = Bookkeeping.of(bookkeeping) if bookkeeping else None
    return ImportedMessage(user_id, id, message, known, origin, id or names.message_id(fields))


def _erased(fields: Fields, user_id: str) -> Erased:
    id, known = check_id(fields["erased"], "erased"), Bookkeeping.of(fields)
    if not known.former:
        return Erased(user_id, id)
    session_id, agent_id = (check_optional_id(fields.get(key), key) or "" for key in ("session_id", "agent_id"))
    date_check = None if fields.get("date_check") is None else _count(fields, "date_check") % DATE_MODULUS
    kind = check_id(fields["kind"], "kind")
    tombstone = Tombstone(
        0, id, session_key(session_id), agent_id, kind, None, int(known.interim), known.former, date_check
    )
    return Erased(user_id, id, tombstone, known.follows)


def _count(fields: Fields, key: str) -> int:
    return min(check_count(fields.get(key) or 0, key, 0), _LARGEST_COUNT)
