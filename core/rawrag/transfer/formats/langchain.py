"""A LangChain message, as `messages_to_dict`, `model_dump` or `dumpd` gives it, and a LangGraph thread of them."""

import re
from collections.abc import Iterator
from typing import Any

from rawrag.conversation.content import fields_of, is_text
from rawrag.transfer.formats import plain
from rawrag.transfer.formats.fields import Fields, date_of, id_of, role_of, text_in
from rawrag.transfer.formats.parts import Splitter, thread_message

KINDS = re.compile(r"(human|user|ai|assistant|system|tool|function|chat)(MessageChunk)?", re.IGNORECASE)

_USERS = ("user_id", "langgraph_auth_user_id", "owner")


def read(kind: str, data: Fields, splitter: Splitter, keeps_system: bool = False) -> Iterator[Fields]:
    extra, content = data.get("additional_kwargs") or {}, data["content"]
    role = role_of(data.get("role") or kind.removesuffix("MessageChunk"))
    fields = {
        "role": role,
        "content": text_in(content, splitter.summary),
        "name": data.get("name"),
        "id": id_of(data.get("id")),
        "created_at": date_of(extra.get("created_at") or extra.get("timestamp") or data.get("created_at")),
        **{key: id_of(data.get(key)) for key in ("user_id", "session_id")},
    }
    if role == "system" and keeps_system:
        yield fields
        return
    role = "system" if extra.get("lc_source") == "summarization" else role
    message = thread_message(role, content, data.get("tool_calls"), data.get("tool_call_id"))
    if isinstance(content, list):  # as LangChain joins them
        message.text = "".join(block["text"] for block in map(fields_of, content) if is_text(block)) or message.text
    yield from splitter.split(message, fields)


def messages_of(thread: Fields) -> list[Any]:
    values = thread["values"] or {}
    return values if isinstance(values, list) else values.get("messages") or []


def surroundings(thread: Fields) -> Fields:
    """Of a thread from LangGraph's server, or of a graph's state."""
    places = thread, (thread.get("config") or {}).get("configurable"), thread.get("checkpoint"), thread.get("metadata")
    known = {key: value for place in reversed(places) for key, value in (place or {}).items() if value is not None}
    user_id = next(filter(None, map(known.get, _USERS)), None)
    return plain.surroundings(
        {"user_id": user_id, "thread_id": known.get("thread_id"), "created_at": thread.get("created_at")}
    )
