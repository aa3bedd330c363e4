"""Tells the formats apart, item by item, and gives checked entries."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rawrag.errors import InputError
from rawrag.messages import check_optional_id
from rawrag.transfer import files
from rawrag.transfer.entries import Entry, entry_of
from rawrag.transfer.formats import chatgpt, claude, langchain, llamaindex, plain
from rawrag.transfer.formats.fields import Fields
from rawrag.transfer.naming import Names
from rawrag.transfer.stream import Stream
from rawrag.transfer.summary import Summary

NOBODY = ""  # the user of an entry whose file names none

_UNKNOWN = (
    'this is neither a message with "role" and "content", nor from an export of ChatGPT, Claude, LangChain, '
    "LlamaIndex or rawrag."
)


def entries(path: Path, summary: Summary, shown_as: str | None = None) -> Iterator[Entry]:
    for name, file in files.documents(path, shown_as):
        stream, names = Stream(name, file), Names()
        for item in stream.items():
            number = 1
            try:
                for fields in _fields(item, names, summary):
                    if "role" in fields and not fields.get("id"):
                        fields["id"] = names.message_id(fields)
                    yield entry_of(fields, check_optional_id(fields.get("user_id"), "user_id") or NOBODY)
                    number += 1
            except (InputError, AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
                # Python's own messages may quote the text.
                cause = error if isinstance(error, InputError) else "a field is missing, or holds the wrong type."
                within = f", message {number}" if number > 1 else ""
                raise InputError(f"{stream.item_place()}{within}: {cause}") from None


def _fields(item: Any, names: Names, summary: Summary) -> Iterator[Fields]:
    match item:
        case {"role": _}:
            yield plain.read(item, summary)
        case {"mapping": _}:
            yield from chatgpt.read(item, summary)
        case {"chat_messages": _}:
            yield from claude.read(item, summary)
        case {"type": str(), "data": dict()}:
            yield langchain.read(item, summary)
        case {"store": dict()}:
            yield from llamaindex.read(item, summary)
        case str() if item.startswith('{"store"'):  # LlamaIndex once encoded its store twice, and still reads that
            yield from _fields(json.loads(item), names, summary)
        case {"messages": list(messages)}:
            yield from _conversation(messages, plain.surroundings(item), names, summary)
        case list():
            yield from _conversation(item, {}, names, summary)
        case {"erased": _} | {"regrets": _} | {"window": {"kept": _}}:
            yield item
        case _:
            raise InputError(_UNKNOWN)


def _conversation(items: list[Any], around: Fields, names: Names, summary: Summary) -> Iterator[Fields]:
    messages = [fields for item in items for fields in _fields(item, names, summary)]
    around["session_id"] = around.get("session_id") or names.session_id(messages)
    for fields in messages:
        around["created_at"] = fields.get("created_at") or around.get("created_at")
        yield fields | {key: value for key, value in around.items() if fields.get(key) is None}
