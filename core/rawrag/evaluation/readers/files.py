"""Reads JSON against a schema. An error names the file, the place and what was expected, and quotes no text."""

from __future__ import annotations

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


class Record(BaseModel):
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


def read_bytes(path: Path) -> bytearray:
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


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}, column {error.colno}: expected JSON ({error.msg}).") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path}, byte {error.start}: expected JSON in UTF-8. Save it again as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply to be a benchmark.") from None


def check(data: object, schema: type[T], path: Path, format: str, at: str = "") -> T:
    try:
        return TypeAdapter(schema).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = at + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"])
        expected = "expected an object" if first["type"] == "model_type" else first["msg"].removeprefix("Value error, ")
        expected = expected[0].lower() + expected[1:]
        raise InputError(
            f"{path}, at {place.lstrip('.') or 'the top level'}: {expected}. Is it in {format} format?"
        ) from None


def load(path: Path, schema: type[T], format: str) -> T:
    return check(read_json(path), schema, path, format)
