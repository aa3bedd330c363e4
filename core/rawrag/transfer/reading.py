"""Tells the formats apart, item by item, and gives checked entries."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rawrag.errors import InputError
from rawrag.messages import check_optional_id
from rawrag.store.migrations import current_format
from rawrag.transfer import files
from rawrag.transfer.entries import NAMELESS, Entry, entry_of
from rawrag.transfer.format_1_ids import Names
from rawrag.transfer.formats import chatgpt, claude, langchain, llamaindex, plain
from rawrag.transfer.formats.fields import Fields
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
        for item in _whole(stream.items(), name):
            number = 1
            try:
                for fields in _fields(item, names, summary):
                    yield entry_of(fields, check_optional_id(fields.get("user_id"), "user_id") or NOBODY, name, names)
                    number += 1
            except (InputError, AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
                # Python's own messages may quote the text.
                cause = error if isinstance(error, InputError) else "a field is missing, or holds the wrong type."
                within = f", message {number}" if number > 1 else ""
                raise InputError(f"{stream.item_place()}{within}: {cause}") from None


def _whole(items: Iterator[Any], name: str) -> Iterator[Any]:
    """An export of rawrag's own says where it begins and ends, so that one that was cut short is known as such."""
    is_open = False
    for item in items:
        match item:
            case {"rawrag_export": int(format)} if format > current_format():
                raise InputError(f"{name} has format {format}, which is newer than this rawrag's. Upgrade rawrag.")
            case {"rawrag_export": _} if is_open:
                break
            case {"rawrag_export": _} | {"end_of_export": _}:
                is_open = "rawrag_export" in item
            case _:
                yield item
    if is_open:
        raise InputError(f"{name} is an export that was cut short: its last line is missing. Export or copy it again.")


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
    if is_nameless := not around.get("session_id"):
        around["session_id"] = names.session_id(messages)
    for fields in messages:
        around["created_at"] = fields.get("created_at") or around.get("created_at")
        fields[NAMELESS] = is_nameless and not fields.get("session_id")
        yield fields | {key: value for key, value in around.items() if fields.get(key) is None}
