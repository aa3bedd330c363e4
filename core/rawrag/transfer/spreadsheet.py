"""Reads the rows of a CSV file, one at a time, as messages."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator
from typing import IO, NamedTuple

from rawrag.errors import InputError
from rawrag.messages import MAX_MESSAGE_CHARACTERS
from rawrag.transfer.files import reading
from rawrag.transfer.formats.fields import Fields
from rawrag.transfer.spreadsheet_dates import date_in

SEPARATORS = ",;\t|"
MOST_TITLE_LINES = 100
MAX_LINE_CHARACTERS = 2 * MAX_MESSAGE_CHARACTERS

# For each field, the headings that stand for it, in order of preference.
_HEADINGS = {
    "role": ("role", "sender", "speaker", "author", "from"),
    "content": ("content", "text", "message", "body"),
    "date": ("created_at", "timestamp", "create_time", "datetime", "date_time", "date", "created", "sent_at", "sent"),
    "time": ("time",),
    "session_id": (
        "session_id",
        "conversation_id",
        "thread_id",
        "chat_id",
        "session",
        "conversation",
        "thread",
        "chat",
    ),
    "user_id": ("user_id", "user", "username", "user_name", "customer_id"),
    "agent_id": ("agent_id",),
    "id": ("id", "message_id"),
    "name": ("name",),
}
_ROLES = dict.fromkeys(["user", "human", "customer", "me"], "user") | dict.fromkeys(
    ["assistant", "ai", "bot", "agent"], "assistant"
)
_NOT_UTF_8 = 'this is not UTF-8 text. In the spreadsheet, save it as "CSV UTF-8".'
_UNDECODED = re.compile("[\udc80-\udcff]")


class Header(NamedTuple):
    line: int
    separator: str
    headings: list[str]
    columns: dict[str, int]


def header_in(opening: str) -> Header | None:
    """The first line that names a role and a content, whatever title stands above it."""
    for number, line in enumerate(re.split("\r\n|[\r\n]", opening)[:MOST_TITLE_LINES], 1):
        for separator in SEPARATORS:
            headings = [
                cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            ]
            plain = [_plain(heading) for heading in headings]
            found = {
                field: [plain.index(each) for name in names if (each := name.replace("_", "")) in plain]
                for field, names in _HEADINGS.items()
            }
            if found["role"] and found["content"]:
                return Header(number, separator, headings, {field: at[0] for field, at in found.items() if at})
    return None


class Spreadsheet:
    def __init__(self, name: str, file: IO[bytes], header: Header, day_first: bool | None) -> None:
        self._name, self._file, self._header, self._day_first = name, file, header, day_first
        self._lines_read = self._row_at = 0

    def items(self) -> Iterator[Fields]:
        """Each row's fields. Its other cells are under "cells", by their headings."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_MESSAGE_CHARACTERS))
        rows = csv.reader(self._lines(), delimiter=self._header.separator, skipinitialspace=True, strict=True)
        self._row_at = self._header.line + 1
        try:
            for row in rows:
                cells = [cell.strip() for cell in row]
                if any(cells) and cells != self._header.headings:
                    yield self._message(cells)
                self._row_at = self._lines_read + 1
        except csv.Error as error:
            raise InputError(f"{self.item_place()}: not valid CSV ({error}). Check that row's quotes.") from None
        except UnicodeDecodeError:
            raise InputError(f"{self.item_place()}: {_NOT_UTF_8}") from None
        except InputError as error:
            raise InputError(f"{self.item_place()}: {error}") from None

    def item_place(self) -> str:
        return f"{self._name}, line {self._row_at}"

    def _lines(self) -> Iterator[str]:
        with reading(self._name):
            encoding = json.detect_encoding(self._file.read(4))
            self._file.seek(0)
            with io.TextIOWrapper(self._file, encoding, "surrogateescape") as text:
                while line := text.readline(MAX_LINE_CHARACTERS):
                    self._lines_read += 1
                    if self._lines_read > self._header.line:
                        yield _checked(line)

    def _message(self, cells: list[str]) -> Fields:
        _, separator, headings, columns = self._header
        if any(cells[len(headings) :]):
            raise InputError(f"this row has more cells than the header. Put text that holds {separator!r} in quotes.")
        fields: Fields = {field: cells[at] for field, at in columns.items() if at < len(cells) and cells[at]}
        others = {
            heading: cell
            for at, (heading, cell) in enumerate(zip(headings, cells, strict=False))
            if cell and at not in columns.values()
        }
        if "content" not in fields:
            return {"role": "assistant", "content": ""}  # such as a total under the table, which is counted as skipped
        if "role" not in fields:
            raise InputError(f"this row has no {headings[columns['role']]}. Write user or assistant there.")
        date, time = fields.pop("date", ""), fields.pop("time", "")
        if when := date if ":" in date else f"{date} {time}".strip():
            fields["created_at"] = date_in(when, self._day_first)
        return (
            fields
            | {"role": _ROLES.get(_plain(fields["role"]), fields["role"])}
            | ({"cells": others} if others else {})
        )


def _plain(label: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", label).lower())


def _checked(line: str) -> str:
    if len(line) == MAX_LINE_CHARACTERS:
        raise InputError(f"a line may be at most {MAX_LINE_CHARACTERS:,} characters. Split it.")
    if not line.isascii() and _UNDECODED.search(line):
        raise InputError(_NOT_UTF_8)
    return line
