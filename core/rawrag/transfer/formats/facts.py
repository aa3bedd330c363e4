"""What another memory extracted: one of mem0's memories, or an item of a LangGraph store, as LangMem fills it."""

import json
from collections.abc import Iterator

from rawrag.transfer.formats.fields import NO_TEXT, OWNER, Fields, date_of, fact, id_of
from rawrag.transfer.summary import Summary

_TEXTS = ("content", "memory", "text", "data")  # under which a store's value holds what it has to say


def read_mem0(item: Fields, summary: Summary) -> Iterator[Fields]:
    owners = {key: id_of(item.get(key)) for key in ("id", "user_id", "agent_id")}
    owners["session_id"] = id_of(item.get("run_id") or item.get("session_id"))
    return _dated(fact(item["memory"] or "", "mem0", item.get("metadata")) | owners, item, summary)


def read_store_item(item: Fields, summary: Summary) -> Iterator[Fields]:
    namespace = item["namespace"]
    names = tuple(map(str, namespace.split(".") if isinstance(namespace, str) else namespace))
    fields = fact(_text(item["value"]), "LangGraph", {"namespace": list(names), "key": item["key"]})
    return _dated(fields | {"id": "/".join([*names, str(item["key"])]), OWNER: names or ("",)}, item, summary)


def _dated(fields: Fields, item: Fields, summary: Summary) -> Iterator[Fields]:
    """Both memories rewrite a fact in place, so its text is from when it was last updated."""
    if fields["content"].strip():
        yield fields | {"created_at": date_of(item.get("updated_at") or item.get("created_at"))}
    else:
        summary.skipped[NO_TEXT] += 1


def _text(value: object) -> str:
    """Any JSON as text: a lone text without its wrapping, and a record as one line for each field."""
    if isinstance(value, list):
        return "; ".join(filter(None, map(_text, value)))
    if not isinstance(value, dict):
        return value if isinstance(value, str) else "" if value is None else json.dumps(value)
    names = [name for name in value if not (name == "kind" and "content" in value)]  # LangMem's name for its schema
    if len(names) == 1 and names[0] in _TEXTS:
        return _text(value[names[0]])
    return "\n".join(f"{name}: {text}" for name in names if (text := _text(value[name])))
