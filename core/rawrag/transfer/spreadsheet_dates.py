"""Reads a date as a spreadsheet or a person wrote it, and never guesses between two readings."""

import contextlib
import re
from datetime import datetime, timedelta

from dateutil import parser

from rawrag.errors import InputError

_LONGEST = 100  # characters
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_DAY_ZERO, _LIKELY_DAYS = datetime(1899, 12, 30), range(20_000, 80_000)  # a date that has lost its formatting
_UNIX_FROM = 1e8  # 1973
_YEAR_FIRST = re.compile(r"\D*\d{4}")
_ZONE_BEFORE_OFFSET = re.compile(r"(GMT|UTC) ?(?=[+-]\d)")  # dateutil would turn the offset's sign round
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)  # a part that differs between the two was missing


def date_in(cell: str, day_first: bool | None) -> datetime | float:
    """A number is Unix time."""
    with contextlib.suppress(ValueError):
        if len(cell) == len("20240131") or not cell.isdigit():
            return datetime.fromisoformat(cell)
    readings: set[datetime] = set()
    if len(cell) <= _LONGEST and _NUMBER.fullmatch(cell):
        if (number := float(cell.replace(",", "."))) >= _UNIX_FROM:
            return number
        if int(number) in _LIKELY_DAYS:
            return _DAY_ZERO + timedelta(seconds=round(number * 86_400))
    elif len(cell) <= _LONGEST:
        with contextlib.suppress(ValueError, ArithmeticError):
            readings = _readings(_ZONE_BEFORE_OFFSET.sub("", cell), day_first)
    if len(readings) > 1:
        choices = " or ".join(f"{each.day} {each:%B %Y}" for each in sorted(readings))
        raise InputError(
            f"the date {cell!r} is ambiguous: it may be {choices}. "
            "Say which with --day-first or --month-first (day_first= in Python), or write it as 2024-01-31."
        )
    if not readings:
        raise InputError(
            f"the date {cell[:_LONGEST]!r} can't be read. Write it as 2024-01-31 or 2024-01-31 09:30+01:00."
        )
    return readings.pop()


def _readings(text: str, day_first: bool | None) -> set[datetime]:
    def parse(default: datetime, day: bool = False, year: bool = False) -> datetime:
        found: datetime = parser.parse(text, default=default, dayfirst=day, yearfirst=year, tzinfos=_offset)
        return found

    if (usual := parse(_DEFAULTS[0])) != parse(_DEFAULTS[1]):
        return set()
    if _YEAR_FIRST.match(text):
        return {usual}
    if day_first is not None:
        return {parse(_DEFAULTS[0], day_first)}
    return {usual, parse(_DEFAULTS[0], day=True), parse(_DEFAULTS[0], year=True)}


def _offset(name: str | None, seconds: int | None) -> int | None:
    if name and seconds is None:
        raise ValueError("Several zones share each abbreviation.")
    return seconds
