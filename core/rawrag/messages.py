"""A message, and the checks that everything passes on its way in."""

import json
import re
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from itertools import islice
from typing import Any

from rawrag.errors import InputError

MAX_MESSAGE_CHARACTERS = 32_000_000
MAX_BATCH_MESSAGES = 250_000
MAX_BATCH_CHARACTERS = 256_000_000
MAX_QUERY_CHARACTERS = 1_000_000
MAX_ID_BYTES = 1024  # two of them fit in one PostgreSQL index entry
MAX_METADATA_CHARACTERS = 1_000_000
MAX_METADATA_DEPTH = 32

Moment = datetime | date | str

# Whom a role stands for. Any other role is taken for a tool's: not the user's word.
KINDS = {"user": "user", "human": "user", "assistant": "assistant", "ai": "assistant", "summary": "summary"}

OURS = "rawrag"  # the key of a message's metadata under which rawrag keeps its notes
CALL, ATTACHMENT = "tool_call", "attachment"  # the roles of what an agent did, and of a document that a user sent

# Chat APIs put these beside a message's text. They hold nothing to remember.
_PROVIDER_KEYS = {"annotations", "audio", "function_call", "refusal", "tool_call_id", "tool_calls"}
_SURROGATE = re.compile("[\ud800-\udfff]")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Message:
    """One thing that was said. Those from `history` have an id, a date and a user."""

    role: str
    content: str = field(repr=False)
    name: str | None = None
    id: str | None = None
    created_at: datetime | None = None
    metadata: dict[str, Any] | None = field(default=None, repr=False)
    user_id: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    abandoned: bool = False
    """Whether it lies on a branch that an edit or a regeneration left behind. Recall leaves it out."""


def kind_of(role: str) -> str:
    return KINDS.get(role.lower(), "tool")


def encodable(text: str) -> str:
    """The text, as long as before, without the half surrogate pairs that tokenizers and chat APIs refuse."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def text_of(content: object) -> str:
    """The text of a string or of a list of content blocks. Images and other blocks are left out."""
    if isinstance(content, str):
        return content
    if not isinstance(content, list | tuple) or not all(isinstance(block, str | Mapping) for block in content):
        raise InputError(f"content must be a string or a list of content blocks, not {type(content).__name__}.")
    texts = (block if isinstance(block, str) else block.get("text") for block in content)
    return "\n".join(text for text in texts if isinstance(text, str))


def check_id(value: object, what: str) -> str:
    if not isinstance(value, str) or not value.strip():
        found = "an empty one" if isinstance(value, str) else type(value).__name__
        raise InputError(f"{what} must be a non-empty string, not {found}.")
    if len(value) > MAX_ID_BYTES or _UNSTORABLE.search(value) or len(value.encode()) > MAX_ID_BYTES:
        raise InputError(f"{what} must be at most {MAX_ID_BYTES:,} bytes, with no NUL and no half surrogate pair.")
    return value


def check_optional_id(value: object, what: str) -> str | None:
    return None if value is None else check_id(value, what)


def check_ids(values: object, what: str) -> list[str]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{what} must be a list of ids, not {type(values).__name__}.")
    return list(dict.fromkeys(check_id(value, f"Each of {what}") for value in values))


def check_count(value: object, what: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise InputError(f"{what} must be a whole number of at least {least}.")
    return value


def check_probability(value: object, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise InputError(f"{what} must be a number from 0 to 1.")
    return value


def check_moment(value: object, what: str) -> datetime:
    """A date with its zone, which is UTC unless it names one."""
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        moment = None
    if not isinstance(moment, date):
        raise InputError(f"{what} must be a datetime, or ISO 8601 text such as 2026-03-01T09:30+01:00.")
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    if not 1000 <= moment.year <= 9000:
        raise InputError(f"{what} must be between the years 1000 and 9000.")
    return moment.replace(tzinfo=UTC) if moment.utcoffset() is None else moment


def check_metadata(value: object) -> dict[str, Any]:
    """A copy, as it will come back from the store."""
    if not isinstance(value, Mapping):
        raise InputError(f"metadata must be a dict, not {type(value).__name__}.")
    level: list[Any] = [value]
    for _ in range(MAX_METADATA_DEPTH):
        inner = (item for outer in level for item in (outer.values() if isinstance(outer, Mapping) else outer))
        level = list({id(item): item for item in inner if isinstance(item, Mapping | list | tuple)}.values())
        if not level:
            break
    else:
        raise InputError(f"metadata may be nested at most {MAX_METADATA_DEPTH} deep.")
    try:
        text = json.dumps(dict(value), allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"metadata must hold only what JSON can: {error}.") from None
    if len(text) > MAX_METADATA_CHARACTERS:
        raise InputError(f"metadata may be at most {MAX_METADATA_CHARACTERS:,} characters as JSON.")
    return dict(json.loads(text))


def check_query(query: object) -> str:
    if not isinstance(query, str):
        raise InputError(f"query must be a string, not {type(query).__name__}.")
    if len(query) > MAX_QUERY_CHARACTERS:
        raise InputError(f"query may be at most {MAX_QUERY_CHARACTERS:,} characters. Pass the part that matters.")
    return encodable(query)


def check_message(message: object, user_id: str, session_id: str | None, agent_id: str | None) -> Message:
    """A message with its id and owners. The caller's session and agent go before the message's own."""
    fields = vars(message) if isinstance(message, Message) else message
    if not isinstance(fields, Mapping):
        raise InputError(f"it must be a Message or a dict with role and content, not {type(message).__name__}.")
    if missing := [key for key in ("role", "content") if key not in fields]:
        raise InputError(f"it has no {missing[0]}. Pass {{'role': 'user', 'content': '...'}}.")
    if fields.keys() - Message.__dataclass_fields__.keys() - _PROVIDER_KEYS:
        raise InputError("it has a key other than role, content, name, id, created_at and metadata. Use metadata.")
    content = "" if fields["content"] is None and fields.get("tool_calls") else text_of(fields["content"])
    if len(content) > MAX_MESSAGE_CHARACTERS:
        raise InputError(f"content may be at most {MAX_MESSAGE_CHARACTERS:,} characters. Split it.")
    created_at, metadata = fields.get("created_at"), fields.get("metadata")
    return Message(
        role=check_id(fields["role"], "role"),
        content=content,
        name=check_optional_id(fields.get("name") or None, "name"),
        id=check_optional_id(fields.get("id"), "id") or uuid.uuid4().hex,
        created_at=None if created_at is None else check_moment(created_at, "created_at"),
        metadata=None if metadata is None else check_metadata(metadata),
        abandoned=fields.get("abandoned") is True,
        user_id=user_id,
        session_id=session_id or check_optional_id(fields.get("session_id"), "session_id"),
        agent_id=agent_id or check_optional_id(fields.get("agent_id"), "agent_id"),
    )


def check_batch(messages: object, user_id: object, session_id: object, agent_id: object) -> list[Message]:
    owners = (
        check_id(user_id, "user_id"),
        check_optional_id(session_id, "session_id"),
        check_optional_id(agent_id, "agent_id"),
    )
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise InputError("messages must be a list, such as [{'role': 'user', 'content': '...'}].")
    given = list(islice(messages, MAX_BATCH_MESSAGES + 1))
    if len(given) > MAX_BATCH_MESSAGES:
        raise InputError(f"One call may add at most {MAX_BATCH_MESSAGES:,} messages. Split the batch.")
    batch = []
    for number, message in enumerate(given):
        try:
            batch.append(check_message(message, *owners))
        except InputError as error:
            raise InputError(f"messages[{number}]: {error}") from None
    if sum(len(message.content) for message in batch) > MAX_BATCH_CHARACTERS:
        raise InputError(f"One call may add at most {MAX_BATCH_CHARACTERS:,} characters. Split the batch.")
    return batch
