"""What a file can hold for the store, checked."""

from dataclasses import dataclass
from typing import NamedTuple

from rawrag.errors import InputError
from rawrag.messages import Message, check_count, check_id, check_ids, check_message, check_optional_id
from rawrag.store.log import PINNED, PINNED_ALWAYS, instant
from rawrag.transfer.formats.fields import Fields, date_of
from rawrag.transfer.formats.plain import BOOKKEEPING

PINS = {PINNED: "pinned", PINNED_ALWAYS: "always"}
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
        )


class ImportedMessage(NamedTuple):
    user_id: str
    id: str
    message: Message
    bookkeeping: Bookkeeping | None


class Erased(NamedTuple):
    user_id: str
    id: str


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


def entry_of(fields: Fields, user_id: str) -> Entry:
    if "role" not in fields:
        if "erased" in fields:
            return Erased(user_id, check_id(fields["erased"], "erased"))
        if window := fields.get("window"):
            session_id, after = (check_optional_id(window.get(key), key) for key in ("session_id", "after"))
            return Window(user_id, session_id or "", after, check_ids(window["kept"], "kept"))
        return Regrets(user_id, _count(fields, "regrets"))
    bookkeeping = {key: fields.pop(key) for key in BOOKKEEPING if key in fields}
    message = check_message(fields, user_id, None, None)
    return ImportedMessage(user_id, fields["id"], message, Bookkeeping.of(bookkeeping) if bookkeeping else None)


def _count(fields: Fields, key: str) -> int:
    return min(check_count(fields.get(key) or 0, key, 0), _LARGEST_COUNT)
