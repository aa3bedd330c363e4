"""Reads JSON against a schema. An error names the file, the place and what was expected, and quotes no text."""

import gzip
import json
import zlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, TypeAdapter, ValidationError

from rawrag.errors import InputError

T = TypeVar("T")

MAX_BYTES = 4 << 30  # The largest public file, LongMemEval-M, is under 3 GiB.
_PLAINER = {
    "model_type": "expected an object",
    "missing": "expected this key",
    "extra_forbidden": "expected no key of this name",
    "string_pattern_mismatch": "expected some text",
}


class Model(BaseModel):
    """Part of a file. Benchmarks write some answers and ids as numbers."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


def dated(pattern: str) -> BeforeValidator:
    """Reads a benchmark's own way of writing a date, as UTC."""

    def parse(text: object) -> datetime:
        try:
            return datetime.strptime(str(text), pattern).replace(tzinfo=UTC)
        except ValueError:
            raise ValueError(f"expected a date such as {datetime(2023, 5, 8, 13, 56).strftime(pattern)!r}") from None

    return BeforeValidator(parse)


def _read_bytes(path: Path) -> bytearray:
    data = bytearray()
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            while block := file.read(1 << 24):
                data += block
                if len(data) > MAX_BYTES:
                    raise InputError(f"{path} holds more than {MAX_BYTES >> 30} GiB. Split it into smaller files.")
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or "it is not a whole gzip file"
        raise InputError(f"Cannot read {path}: {cause}. Give the path of a JSON file, plain or .gz.") from None
    return data


def _parse(data: bytearray, path: Path, line: int = 0) -> Any:
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        place = f"line {line + error.lineno}, column {error.colno}"
        raise InputError(f"{path}, {place}: expected JSON ({error.msg}).") from None
    except UnicodeDecodeError as error:
        place = f"line {line + data.count(10, 0, error.start) + 1}"
        raise InputError(f"{path}, {place}: expected UTF-8. Save the file again as UTF-8.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: its JSON is nested too deeply, or holds a number of thousands of digits.") from None


def check(data: object, schema: type[T], path: Path, format: str, at: str = "") -> T:
    try:
        return TypeAdapter(schema).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = at + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"])
        expected = _PLAINER.get(first["type"], first["msg"].removeprefix("Value error, "))
        expected = expected[0].lower() + expected[1:]
        raise InputError(
            f"{path}, at {place.lstrip('.') or 'the top level'}: {expected}. Is it in {format} format?"
        ) from None


def load(path: Path, schema: type[T], format: str) -> T:
    return check(_parse(_read_bytes(path), path), schema, path, format)


def load_lines(path: Path, schema: type[T], format: str) -> list[T]:
    """JSON Lines: one record on each line."""
    return [
        check(_parse(line, path, number), schema, path, format, f"line {number + 1}")
        for number, line in enumerate(_read_bytes(path).splitlines())
        if line.strip()
    ]
