"""One key of a persisted LlamaIndex `SimpleChatStore`, which is a session."""

from collections.abc import Iterator

from rawrag.transfer.formats.fields import Fields, date_of, role_of, text_in
from rawrag.transfer.formats.parts import Splitter, thread_message


def read(key: str, messages: list[Fields], splitter: Splitter) -> Iterator[Fields]:
    for message in messages:
        extra, blocks = message.get("additional_kwargs") or {}, message.get("blocks") or []
        role, text = role_of(message["role"]), text_in(blocks or message.get("content"), splitter.summary)
        fields = {
            "role": role,
            "content": text,
            "name": extra.get("name"),
            "created_at": date_of(extra.get("created_at") or extra.get("timestamp")),
            "session_id": key or None,
        }
        if role == "system":
            yield fields
        else:
            calls = [block for block in blocks if block.get("block_type") == "tool_call"] or extra.get("tool_calls")
            yield from splitter.split(thread_message(role, text, calls, extra.get("tool_call_id")), fields)
