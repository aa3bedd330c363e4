"""What the formats have in common: dates, ids, content blocks and trees of edits."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from rawrag.errors import InputError
from rawrag.messages import OURS, check_id, check_moment, text_of
from rawrag.text.roles import CUSTOM_INSTRUCTIONS, FACT
from rawrag.transfer.summary import Summary

Fields = dict[str, Any]


# What a reader may say of a message besides its own fields.
OLD_TEXT = "old_text"  # as 0.1.0 stored it, or None if it didn't. With no content, it is no longer to be stored.
OLD_ROLE = "old_role"
OLD_DATE = "old_date"  # as the file has it, if the message was moved
ONCE = "once"  # its text may recur in many chats, and is kept once
OWNER = "owner"  # a tuple of names that sets it apart from other people's, but is no user_id

EDITED_AWAY = "replaced by an edit or a retry"
NO_TEXT = "without text"
OTHER_BLOCKS = "images, reasoning and other blocks"

_ROLES = {"human": "user", **dict.fromkeys(["ai", "model", "bot", "chatbot"], "assistant")}
_MILLISECONDS_FROM = 1e11  # the year 5138 in seconds, and 1973 in milliseconds


def date_of(value: object, what: str = "its date") -> datetime | None:
    """From ISO 8601 text, or Unix seconds or milliseconds."""
    if value is None or value == "":
        return None
    if isinstance(value, int | float) and not isinstance(value, bool):
        try:
            value = datetime.fromtimestamp(value / 1000 if value > _MILLISECONDS_FROM else value, UTC)
        except (OverflowError, OSError, ValueError):
            raise InputError(f"{what} is no Unix time, in seconds or milliseconds.") from None
    return check_moment(value.strip() if isinstance(value, str) else value, what)


def id_of(value: object) -> Any:
    """Databases number their rows, and write an empty string for nothing."""
    return str(value) if type(value) is int else value or None


def role_of(value: object) -> str:
    role = check_id(value, "role").strip().lower()
    return _ROLES.get(role, role)


def text_in(content: object, summary: Summary) -> str:
    if isinstance(content, list):
        text = [block for block in content if not isinstance(block, dict) or _is_text(block)]
        summary.left_out[OTHER_BLOCKS] += len(content) - len(text)
        content = text
    return "" if content is None else text_of(content)


def fact(text: str, extracted_by: str, metadata: Fields | None = None) -> Fields:
    """What another memory made of a conversation. It is nobody's own word."""
    return {"role": FACT, "content": text, "metadata": (metadata or {}) | {OURS: {"extracted_by": extracted_by}}}


def never_earlier(messages: Iterable[Fields]) -> Iterator[Fields]:
    """A branch's messages, with no date before the last: a vendor's clocks often date a reply before its question."""
    latest = None
    for message in messages:
        if (date := message["created_at"]) and message["content"] and message["role"] != CUSTOM_INSTRUCTIONS:
            latest = max(date, latest or date)
            message |= {"created_at": latest, OLD_DATE: date} if date < latest else {}
        yield message


def branch(parents: Mapping[str, Any], leaf: str | None, dates: Mapping[str, float]) -> list[str]:
    """From the root to the leaf. Without one, to the newest leaf, or the last of equals."""
    if leaf not in parents:
        inner = set(parents.values())
        leaves = [node for node in reversed(list(parents)) if node not in inner] or list(parents)
        leaf = max(leaves, key=lambda node: dates.get(node, 0), default=None)
    path: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


def _is_text(block: Fields) -> bool:
    kind = block.get("type") or block.get("block_type")
    return isinstance(block.get("text"), str) and kind in (None, "text", "input_text", "output_text")
