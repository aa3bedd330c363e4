"""Reads the items of a JSON or JSON Lines document of any size, one at a time.

The standard decoder does the parsing. Unlike the streaming parsers, it keeps half a surrogate pair as it is, and
gives an error's place without quoting the text.
"""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

from rawrag.errors import InputError
from rawrag.transfer.files import reading

MAX_ITEM_CHARACTERS = 256_000_000
BLOCK_BYTES = 1 << 20

# The names under which an object lists its items. Unless it says whose they are, it is only their wrapping.
LISTS = ("conversations", "results", "memories", "threads", "items", "data")
_OWN_FIELDS = {"role", "content", "type", "messages", "id", "session_id", "conversation_id", "thread_id", "user_id"}

_LONGEST_TOKEN = 32  # an error or a number this near the buffer's end may only be cut short
_BLANK = re.compile(r"[\s\ufeff]*")
_decode = json.JSONDecoder().raw_decode


def only_wraps(name: str, other_names: Iterable[str]) -> bool:
    return name == "conversations" or _OWN_FIELDS.isdisjoint(other_names)


class Stream:
    def __init__(self, name: str, file: IO[bytes]) -> None:
        self._name, self._file = name, file
        self._decoder: codecs.IncrementalDecoder | None = None
        self._text, self._at, self._ended = "", 0, False
        self._line, self._column = 1, 1  # of the buffer's first character
        self._item_at: int | str = 0  # in the buffer, which is cheap to note, or its place if it has left the buffer

    def items(self) -> Iterator[Any]:
        """The top-level values, with an array's elements, or those that the first object wraps, in its place."""
        first = True
        while opening := self._peek():
            if opening == "[":
                yield from (self._value() for _ in self._members("]"))
            elif opening == "{" and first and not self._is_an_item():
                yield from self._unwrapped()
            else:
                yield self._value()
            first = False

    def item_place(self) -> str:
        return self._item_at if isinstance(self._item_at, str) else self._place(self._item_at)

    def _is_an_item(self) -> bool:
        """Whether the object here is short enough to see whole, and has fields of its own, perhaps after a list."""
        try:
            names = _decode(self._text, self._at)[0].keys()
        except (ValueError, RecursionError):
            return False
        return "conversations" not in names and not _OWN_FIELDS.isdisjoint(names)

    def _unwrapped(self) -> Iterator[Any]:
        fields: dict[str, Any] = {}
        wraps, start = "", self._place(self._at)
        for name in self._names():
            if wraps and not only_wraps(wraps, {name} - {"id", "type"}):
                raise InputError(f'{start}: "{name}" comes after the long list "{wraps}". Put it before the list.')
            if self._peek() == "[" and name in LISTS and only_wraps(name, fields):
                wraps = name
                yield from (self._value() for _ in self._members("]"))
            elif self._peek() == "{" and name == "store" and only_wraps(name, fields):
                wraps = name
                yield from ({name: {key: self._value()}} for key in self._names())
            else:
                fields[name] = self._value()
        if not wraps:
            self._item_at = start
            yield fields

    def _names(self) -> Iterator[str]:
        """Stops before each value of the object that opens here."""
        for _ in self._members("}"):
            if self._peek() != '"':
                raise self._broken("Expecting a name in double quotes", self._at)
            name = self._value()
            self._take(":")
            yield name

    def _members(self, closing: str) -> Iterator[None]:
        """Stops before each member of the array or object that opens here."""
        self._at += 1
        if self._peek() == closing:
            self._at += 1
            return
        yield
        while self._take("," + closing) == ",":
            yield

    def _take(self, expected: str) -> str:
        if not (found := self._peek()) or found not in expected:
            raise self._broken(f"Expecting {' or '.join(map(repr, expected))}", self._at)
        self._at += 1
        return found

    def _peek(self) -> str:
        """The next character that isn't blank, or nothing at the end."""
        while True:
            self._at = blank.end() if (blank := _BLANK.match(self._text, self._at)) else self._at
            if self._at < len(self._text) or self._ended:
                return self._text[self._at : self._at + 1]
            self._read()

    def _value(self) -> Any:
        self._peek()
        while True:
            sure = len(self._text) if self._ended else len(self._text) - _LONGEST_TOKEN
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if self._ended or (error.pos <= sure and not error.msg.startswith("Unterminated")):
                    raise self._broken(re.sub("( starting)? at$", "", error.msg), error.pos) from None
            except (RecursionError, ValueError):
                raise self._broken("Nested too deeply, or a number of thousands of digits", self._at) from None
            else:
                if end <= sure:
                    self._item_at, self._at = self._at, end
                    return value
            self._read()

    def _read(self) -> None:
        """Drops what is done with, and at least doubles the rest, so that a long item costs linear time."""
        self._line, self._column = self._position(self._at)
        self._text, self._at = self._text[self._at :], 0
        if (room := MAX_ITEM_CHARACTERS - len(self._text)) <= 0:
            raise InputError(
                f"{self._place(0)}: one conversation or message may be at most {MAX_ITEM_CHARACTERS:,} characters. "
                "Split it, or write it as JSON Lines with one message on each line."
            )
        with reading(self._name):
            block = self._file.read(max(BLOCK_BYTES, min(len(self._text), room)))
        self._decoder = self._decoder or codecs.getincrementaldecoder(json.detect_encoding(block))()
        self._ended = not block
        try:
            self._text += self._decoder.decode(block, self._ended)
        except UnicodeDecodeError as error:
            self._text += error.object[: error.start].decode(error.encoding, "replace")
            raise InputError(f"{self._place(len(self._text))}: this is not UTF-8 text. Save it as UTF-8.") from None

    def _position(self, at: int) -> tuple[int, int]:
        if breaks := self._text.count("\n", 0, at):
            return self._line + breaks, at - self._text.rindex("\n", 0, at)
        return self._line, self._column + at

    def _place(self, at: int) -> str:
        line, column = self._position(at)
        return f"{self._name}, line {line}, column {column}"

    def _broken(self, cause: str, at: int) -> InputError:
        return InputError(f"{self._place(at)}: not valid JSON ({cause}). Mend the file there, or export it again.")
