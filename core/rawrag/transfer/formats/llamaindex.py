"""A persisted LlamaIndex `SimpleChatStore`. Each of its keys is a session."""

from collections.abc import Iterator

from rawrag.transfer.formats.fields import Fields, date_of, role_of, text_in
from rawrag.transfer.summary import Summary


def read(item: Fields, summary: Summary) -> Iterator[Fields]:
    for key, messages in item["store"].items():
        for message in messages:
            extra = message.get("additional_kwargs") or {}
            yield {
                "role": role_of(message["role"]),
                "content": text_in(message.get("blocks") or message.get("content"), summary),
                "name": extra.get("name"),
                "created_at": date_of(extra.get("created_at") or extra.get("timestamp")),
                "session_id": key or None,
            }
