"""Finds the stretches of time that a text names, counted from when it was said and in its time zone."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from datetime import datetime

from dateutil import parser
from dateutil.relativedelta import MO, SA, relativedelta, weekday

Period = tuple[datetime, datetime]
_Phrases = list[tuple[re.Pattern[str], Callable[..., Period]]]

_NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_COUNTS = {"couple of": 2, "few": 3, "a": 1} | {word: count for count, word in enumerate(_NUMBERS, 1)}
_WEEKDAYS = [names[1].lower() for names in parser.parserinfo.WEEKDAYS]

_COUNT = rf"(\d{{1,3}}|{'|'.join(_COUNTS)})"
_UNIT = "(day|week|month|year)s?"
_MONTH = f"(?:{'|'.join(name.lower() for names in parser.parserinfo.MONTHS for name in reversed(names))})"
_DAY, _YEAR = r"\d{1,2}(?:st|nd|rd|th)?", r"(?:19|20)\d\d"
_TOLD = r"(?:said|told|asked|mentioned|did)\b[^.?!|]{0,40}"  # without it, "today" and "on Monday" may lie ahead
_WEEKDAY = f"({'|'.join(_WEEKDAYS)})"
_DATE = rf"({_YEAR}-\d\d-\d\d(?:t\d\d)?|(?:{_DAY} (?:of )?{_MONTH}|{_MONTH}\.? {_DAY})\b(?:,? ?{_YEAR})?)"
_ANY_TIME = re.compile(rf"day|week|month|year|night|morning|tomorrow|tmrw|{_YEAR}|\b{_MONTH}\b")
_EARLIEST = re.compile(r"\b(?:first time|earliest|originally|at first|(?:i|we|you) first|very first)\b", re.IGNORECASE)
_LATEST = re.compile(
    r"\b(?:last time|latest|most recent(?:ly)?|(?:i|we|you) last|current(?:ly)?|these days)\b", re.IGNORECASE
)

RELATIVE_DAY = re.compile(r"\b(?:tomorrow|tmrw|today|tonight|yesterday)\b", re.IGNORECASE)
TIME_WORDS = re.compile(
    rf"\b(?:\w*day|tomorrow|tmrw|tonight|week(?:end)?|next|last|{_MONTH}|{_DAY}|{_YEAR})\b", re.IGNORECASE
)
MONTHS = [names[-1].lower() for names in parser.parserinfo.MONTHS]
RELATIVE_WORDS = " ".join(["tomorrow tmrw yesterday ago days week weekend month", *_WEEKDAYS])
"""A mention of another day has one of these, or names a month."""


def named_periods(text: str, now: datetime, planning: bool = False) -> list[Period]:
    """Each as its start and its end. A date without a year is the latest such date.

    In a plan it is the nearest, and one that isn't over tells when to act, not when something was said.
    """
    today = _midnight(now)
    return [
        (start, end)
        for (start, end), words in _read(text, today, _PHRASES)
        if not planning or (end <= today and (today - start).days < 183) or re.search(_YEAR, words)
    ]


def mentioned_periods(text: str, now: datetime) -> list[Period]:
    """The days that it speaks of, past or to come. Where the words allow two readings, both are given."""
    today = _midnight(now)
    return [period for phrases in (_AHEAD, _BEHIND) for period, _ in _read(text, today, phrases)]


def direction(text: str) -> int:
    """-1 if it asks for the earliest of several, 1 if for the latest, else 0."""
    return bool(_LATEST.search(text)) - bool(_EARLIEST.search(text))


def _midnight(now: datetime) -> datetime:
    return now.replace(hour=0, minute=0, second=0, microsecond=0)


def _read(text: str, today: datetime, phrases: _Phrases) -> Iterator[tuple[Period, str]]:
    if not _ANY_TIME.search(text := text.lower()):
        return
    for pattern, period in phrases:
        for match in (matches := list(pattern.finditer(text))):
            with contextlib.suppress(ValueError, OverflowError):  # such as "31 February"
                yield period(today, *match.groups()), match[0]
        if matches:
            text = pattern.sub("|", text)  # so that "3 March 2026" isn't also all of March


def _step(unit: str, count: int = 1) -> relativedelta:
    return relativedelta(**{f"{unit}s": count})


def _whole(unit: str, day: datetime) -> Period:
    """The calendar day, week, month or year around a day."""
    to_start = {"week": {"weekday": MO(-1)}, "month": {"day": 1}, "year": {"month": 1, "day": 1}}.get(unit, {})
    start = day + relativedelta(**to_start)
    return start, start + _step(unit)


def _written(unit: str) -> Callable[[datetime, str], Period]:
    def period(today: datetime, words: str) -> Period:
        day = parser.parse(words.replace(" of ", " ").replace(",", " "), default=today.replace(day=1))
        day = day.replace(hour=0)
        return _whole(unit, day - _step("year") if day > today and not re.search(_YEAR, words) else day)

    return period


def _last_month_named(today: datetime, name: str) -> Period:
    """Said in March, "last March" is a year ago."""
    return _written("month")(today.replace(day=1) - _step("day"), name)


def _ago(today: datetime, count: str, unit: str) -> Period:
    """People round, so it reaches half a unit to each side."""
    day = today - _step(unit, _COUNTS.get(count) or int(count))
    slack = _step("day", {"day": 0, "week": 3, "month": 15, "year": 182}[unit])
    return day - slack, day + slack + _step("day")


def _recent(today: datetime, count: str | None, unit: str) -> Period:
    return today - _step(unit, _COUNTS.get(count or "a") or int(count or 1)), today + _step("day")


def _calendar(today: datetime, which: str, unit: str) -> Period:
    return _whole(unit, today if which == "this" else today - _step(unit))


def _last_weekday(today: datetime, name: str) -> Period:
    if name == "weekend":
        saturday = today + relativedelta(days=-2, weekday=SA(-1))
        return saturday, saturday + _step("day", 2)
    return _whole("day", today + relativedelta(days=-1, weekday=weekday(_WEEKDAYS.index(name), -1)))


def _days_back(count: int) -> Callable[[datetime], Period]:
    return lambda today: _whole("day", today - _step("day", count))


def _nearest_date(today: datetime, words: str) -> Period:
    """A plan is made further ahead than an event is told of afterwards."""
    return _written("day")(today + _step("month", 9), words)


def _coming_weekday(today: datetime, name: str, weeks: int = 0) -> Period:
    if name == "weekend":
        saturday = today + relativedelta(days=-1, weeks=weeks, weekday=SA)
        return saturday, saturday + _step("day", 2)
    return _whole("day", today + relativedelta(days=1, weeks=weeks, weekday=_WEEKDAYS.index(name)))


def _weekday_of_next_week(today: datetime, name: str) -> Period:
    return _coming_weekday(_whole("week", today)[1] - _step("day"), name, weeks=int(name == "weekend"))


def _hence(today: datetime, count: str, unit: str) -> Period:
    return _ago(today + _step(unit, 2 * (_COUNTS.get(count) or int(count))), count, unit)


def _compiled(readings: dict[str, Callable[..., Period]]) -> _Phrases:
    return [(re.compile(rf"\b{pattern}\b"), period) for pattern, period in readings.items()]


# A month's name counts only beside a number or a preposition: "may" is also a verb, and "mar" is a sea.
_READINGS: dict[str, Callable[..., Period]] = {
    _DATE: _written("day"),
    rf"({_MONTH},? (?:of )?{_YEAR})": _written("month"),
    rf"last ({_MONTH})": _last_month_named,
    rf"(?:in|of|during|this(?! may \w)|early|mid|late)[ -]({_MONTH})(?!['’]s)": _written("month"),
    rf"(?:in|of|during) ({_YEAR})": _written("year"),
    rf"(?<!ty[ -])(?<!\d[.,]){_COUNT} {_UNIT} (?:ago|back)": _ago,
    rf"(?:past|last(?= {_COUNT.replace('(', '(?:')} )) (?:{_COUNT} )?{_UNIT}": _recent,
    r"(last|this|previous) (week|month|year)(?! of)": _calendar,
    rf"(?:last|past|{_TOLD} on) (weekend|{'|'.join(_WEEKDAYS)})": _last_weekday,
    r"day before yesterday": _days_back(2),
    r"(?:yesterday|last night)": _days_back(1),
    rf"(?:earlier today|this morning|{_TOLD} today)": _days_back(0),
}
_PHRASES = _compiled(_READINGS)
_AHEAD = _compiled(
    {
        _DATE: _nearest_date,
        "day after tomorrow": _days_back(-2),
        "(?:tomorrow|tmrw)": _days_back(-1),
        "(?:today|tonight)": _days_back(0),
        rf"in {_COUNT} {_UNIT}": _hence,
        rf"(?:a )?week (?:on|from) {_WEEKDAY}": functools.partial(_coming_weekday, weeks=1),
        rf"{_WEEKDAY}(?: of)? next week": _weekday_of_next_week,
        rf"(?<!last )(weekend|{'|'.join(_WEEKDAYS)})": _coming_weekday,
        r"next (week|month)": lambda today, unit: _whole(unit, today + _step(unit)),
    }
)
# With them, the other reading of "next Thursday".
_BEHIND = _compiled({rf"next (weekend|{'|'.join(_WEEKDAYS)})": _weekday_of_next_week}) + _PHRASES
