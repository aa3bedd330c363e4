"""Messages with a role and content, as chat APIs take them and as rawrag exports them."""

from collections.abc import Iterator

from rawrag.conversation.thread import ThreadMessage
from rawrag.errors import InputError
from rawrag.transfer.formats.fields import Fields, date_of, id_of, role_of, text_in
from rawrag.transfer.formats.parts import Splitter, thread_message

BOOKKEEPING = (
    "dated_by_store",
    "pin",
    "archived_at",
    "folded_into",
    "superseded_by",
    "retired",
    "uses",
    "last_used_at",
    "follows",
    "interim",
    "abandoned",
    "edited",
    "former",
)

_EXPORTED = {"id", "user_id", "session_id", "agent_id"}  # rawrag's own lines have these, and come back as they were
_DATES = ("created_at", "timestamp", "create_time", "date", "time")
_SESSIONS = ("session_id", "conversation_id", "thread_id")
_KNOWN = {"role", "content", "name", "id", "metadata", "user_id", "agent_id", *_DATES, *_SESSIONS, *BOOKKEEPING}
_KNOWN |= {"tool_calls", "tool_call_id", "type", "status"}
_NO_ID = "__fake_id__"  # what the OpenAI Agents SDK calls every item of another provider's model


def read(message: Fields, splitter: Splitter) -> Iterator[Fields]:
    if "content" not in message and not message.get("tool_calls"):
        raise InputError('a message has no "content". Each needs "role" and "content".')
    splitter.summary.left_out["unknown fields"] += len(message.keys() - _KNOWN)
    is_ours = message.keys() >= _EXPORTED
    role, content = message["role"] if is_ours else role_of(message["role"]), message.get("content")
    fields = {
        "role": role,
        "content": text_in(content, splitter.summary),
        "name": message.get("name"),
        "id": None if message.get("id") == _NO_ID else id_of(message.get("id")),
        "metadata": message.get("metadata"),
        **{key: message.get(key) for key in BOOKKEEPING if is_ours or key in message},
        **_setting(message),
    }
    if role == "system" or (is_ours and not message.get("tool_calls")):
        yield fields
    else:
        calls, answers = message.get("tool_calls"), message.get("tool_call_id")
        yield from splitter.split(thread_message(role, content, calls, answers), fields)


def item_of(message: ThreadMessage) -> Fields:
    """A framework's message, as a drop-in has translated it, in this format."""
    documents = [{"type": "text-plain", "title": name, "text": text} for name, text in message.attachments]
    return {
        "role": message.role,
        "content": [message.text, *documents] if documents else message.text,
        "id": message.id,
        "name": message.name,
        "tool_calls": [call._asdict() for call in message.calls],
        "tool_call_id": next(iter(message.answers), None),
    }


def surroundings(conversation: Fields) -> Fields:
    """What the messages of {"id": ..., "messages": [...]} take from it, unless they have their own."""
    found = _setting(conversation)
    return found | {"session_id": found["session_id"] or id_of(conversation.get("id"))}


def _setting(item: Fields) -> Fields:
    date = next((key for key in _DATES if item.get(key) is not None), None)
    return {
        "created_at": date_of(item[date], date) if date else None,
        "session_id": next((id for key in _SESSIONS if (id := id_of(item.get(key)))), None),
        "agent_id": id_of(item.get("agent_id")),
        "user_id": id_of(item.get("user_id")),
    }
