"""An element of what LangChain's `messages_to_dict` gives."""

from rawrag.transfer.formats.fields import Fields, date_of, role_of, text_in
from rawrag.transfer.summary import Summary


def read(item: Fields, summary: Summary) -> Fields:
    data, kind = item["data"], item["type"].removesuffix("MessageChunk")
    extra = data.get("additional_kwargs") or {}
    return {
        "role": role_of(data.get("role") or kind),
        "content": text_in(data["content"], summary),
        "name": data.get("name"),
        "id": data.get("id"),
        "created_at": date_of(extra.get("created_at") or extra.get("timestamp")),
    }
