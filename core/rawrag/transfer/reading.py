"""Tells the formats apart, item by item, and gives checked entries."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from rawrag.errors import InputError
from rawrag.messages import check_optional_id
from rawrag.store.migrations import current_format
from rawrag.transfer import files, spreadsheet
from rawrag.transfer.entries import NAMELESS, Entry, Origin, count_messages, entry_of
from rawrag.transfer.format_1_ids import Names
from rawrag.transfer.formats import chatgpt, claude, facts, langchain, llamaindex, openai_items, plain
from rawrag.transfer.formats.fields import OWNER, Fields
from rawrag.transfer.formats.parts import Splitter
from rawrag.transfer.owners import NOBODY, UserFrom, user_by
from rawrag.transfer.stream import LISTS, Stream, only_wraps
from rawrag.transfer.summary import Summary

_OPENING_BYTES = 1 << 16
_SURELY_JSON = re.compile(r'[\s\ufeff]*(\{\s*"|\[\s*[\[{]|"\{|$)')
_UNKNOWN = f'this is neither a message with "role" and "content", nor in another known format. {files.READABLE}'


@dataclass(frozen=True)
class Source:
    """What to read, and how."""

    file: Path | IO[bytes]
    name: str
    user_from: UserFrom | None = None
    day_first: bool | None = None

    def items(self, summary: Summary) -> Iterator[list[Entry]]:
        """The entries of each item, which is a message or a whole conversation."""
        for name, file in files.documents(self.file, self.name):
            stream, document = self._stream(name, file), _Document(name, summary)
            for item in _unwrapped(_whole(stream.items(), name)):
                user_id = user_by(self.user_from, item) if self.user_from else None
                entries = document.entries(item, user_id, stream)
                if user_id or not self.user_from:
                    yield entries
                else:
                    summary.skipped["for which the rule names no user"] += count_messages(entries)

    def _stream(self, name: str, file: IO[bytes]) -> Stream | spreadsheet.Spreadsheet:
        with files.reading(name):
            block = file.read(_OPENING_BYTES)
            file.seek(0)
        opening = block.decode(json.detect_encoding(block), "replace")
        if not _SURELY_JSON.match(opening):
            if header := spreadsheet.header_in(opening):
                return spreadsheet.Spreadsheet(name, file, header, self.day_first)
            if not opening.lstrip().startswith(("{", "[")):
                raise InputError(
                    f"{name} is neither JSON, nor CSV with the headings role and content. {files.READABLE}"
                )
        return Stream(name, file)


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


def _unwrapped(items: Iterable[Any]) -> Iterator[Any]:
    """The stream unwraps only a document's first object, which may be too large to hold."""
    for item in items:
        match item:
            case {"role": _}:
                yield item
            case {"store": dict(chats)}:
                yield from ({"key": key, "chat": messages} for key, messages in chats.items())
            case str() if item.startswith('{"store"'):  # LlamaIndex once encoded its store twice, and still reads that
                yield from _unwrapped(Stream("The store", io.BytesIO(item.encode(errors="surrogatepass"))).items())
            case dict() if (name := _list_in(item, LISTS)) and only_wraps(name, item):
                yield from item[name]
            case _:
                yield item


def _list_in(item: Fields, names: Iterable[str]) -> str | None:
    return next((name for name in names if isinstance(item.get(name), list)), None)


class _Document:
    def __init__(self, name: str, summary: Summary) -> None:
        self._name, self._summary = name, summary
        self._names, self._splitter = Names(), Splitter(summary)
        self._items = 0

    def entries(self, item: Any, user_id: str | None, stream: Stream | spreadsheet.Spreadsheet) -> list[Entry]:
        entries: list[Entry] = []
        try:
            for fields in self._fields(item):
                group, named = fields.pop(OWNER, None), check_optional_id(fields.get("user_id"), "user_id")
                origin = Origin(self._name, fields.get("session_id"), fields.pop(NAMELESS, False))
                owner = user_id or named or (tuple(map(str, group)) if group else NOBODY)
                entries.append(entry_of(fields, owner, origin, self._items, self._names))
        except (InputError, AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            # Python's own messages may quote the text.
            cause = error if isinstance(error, InputError) else "a field is missing, or holds the wrong type."
            within = f", message {read + 1}" if (read := count_messages(entries)) else ""
            raise InputError(f"{stream.item_place()}{within}: {cause}") from None
        self._items += 1
        return entries

    def _fields(self, item: Any, is_nested: bool = False) -> Iterable[Fields]:
        summary, splitter = self._summary, self._splitter
        match item:
            case {"memory": str() | None} if "content" not in item and "messages" not in item:
                return facts.read_mem0(item, summary)
            case {"role": _}:
                return plain.read(item, splitter)
            case {"mapping": _}:
                return chatgpt.read(item, summary)
            case {"chat_messages": _}:
                return claude.read(item, summary)
            case {"data_files": list(parts)}:
                raise claude.refuse_manifest(parts)
            case {"type": str(kind), "data": dict(data)}:
                return langchain.read(kind, data, splitter, keeps_system=True)
            case {"lc": _, "kwargs": {"type": str(kind)} as data}:
                return langchain.read(kind, data, splitter)
            case {"type": str(kind), "content": _} if langchain.KINDS.fullmatch(kind):
                return langchain.read(kind, item, splitter)
            case {"type": str(kind)} if openai_items.KINDS.fullmatch(kind):
                return openai_items.read(item, splitter)
            case {"key": str(key), "chat": list(messages)}:
                return llamaindex.read(key, messages, splitter)
            case {"namespace": _, "key": _, "value": _}:
                return facts.read_store_item(item, summary)
            case dict() if name := _list_in(item, ("messages", "output", *LISTS)):
                return self._conversation(item[name], plain.surroundings(item))
            case {"values": _}:
                return self._conversation(langchain.messages_of(item), langchain.surroundings(item))
            case list():
                return self._conversation(item, {})
            case {"erased": _} | {"regrets": _} | {"window": {"kept": _}}:
                return [item]
            case {"type": str()} if self._items or is_nested:  # these formats keep gaining kinds of item
                summary.skipped["of an unknown type"] += 1
                return []
        raise InputError(_UNKNOWN)

    def _conversation(self, items: list[Any], around: Fields) -> Iterator[Fields]:
        messages = [fields for item in _unwrapped(items) for fields in self._fields(item, is_nested=True)]
        if is_nameless := not around.get("session_id"):
            around["session_id"] = self._names.session_id(messages)
        for fields in messages:
            around["created_at"] = fields.get("created_at") or around.get("created_at")
            fields[NAMELESS] = is_nameless and not fields.get("session_id")
            yield fields | {key: value for key, value in around.items() if fields.get(key) is None}
