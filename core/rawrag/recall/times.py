"""Which passages were said in a period, and which speak of it."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from rawrag.index.columns import Mask
from rawrag.models.vectors import Floats
from rawrag.policy import DAY
from rawrag.recall.arrays import distinct
from rawrag.recall.corpus import Corpus
from rawrag.store.log import instant
from rawrag.text import dates, keywords

MOST_PERIODS = 4
MOST_READ = 24  # passages whose dates are worked out: the nearest in time that name the month, and as many that don't
STILL_GOING = DAY // 48  # a conversation with a message this recent is the present one


def said_in(corpus: Corpus, periods: Sequence[dates.Period]) -> Mask:
    time = corpus.columns.time
    inside: Mask = np.any(
        [(time >= instant(start)) & (time < instant(end)) for start, end in periods[:MOST_PERIODS]], 0
    )
    return inside


def last_conversation(corpus: Corpus, now: datetime) -> Mask:
    """The latest day of a session that is over, or else the present one."""
    sitting, time = corpus.columns.sitting, corpus.columns.time
    earlier = corpus.allowed & ~np.isin(sitting, sitting[time > instant(now) - STILL_GOING])
    among = np.flatnonzero(earlier if earlier.any() else corpus.allowed)[::-1]
    return np.isin(sitting, sitting[among[np.argsort(-time[among], kind="stable")[:1]]])


def about(corpus: Corpus, periods: Sequence[dates.Period], now: datetime) -> Floats:
    """For each passage, how much of a time that it mentions, such as "tomorrow", falls in one of the periods."""
    periods, found = periods[:MOST_PERIODS], np.zeros(corpus.size, np.float32)
    months = " ".join(f"{name} {name[:3]}" for name in {dates.MONTHS[start.month - 1] for start, _ in periods})
    for number in {each for words in (months, dates.RELATIVE_WORDS) for each in _nearest(corpus, words, periods)}:
        mentioned = dates.mentioned_periods(corpus.text(number), corpus.record(number).said_at(now.tzinfo))
        found[number] = max((_share(each, period) for each in mentioned for period in periods), default=0)
    return found


def _nearest(corpus: Corpus, words: str, periods: Sequence[dates.Period]) -> list[int]:
    """The user's passages with any of the words."""
    holders = distinct(corpus.occurrences(keywords.search_terms(words), lambda counts: counts > 0)[1])
    holders = holders[corpus.allowed[holders] & corpus.columns.by_user[holders]]
    time = corpus.columns.time[holders]
    distance = np.min([np.maximum(instant(start) - time, time - instant(end)) for start, end in periods], 0)
    numbers: list[int] = holders[np.argsort(distance, kind="stable")[:MOST_READ]].tolist()
    return numbers


def _share(mentioned: dates.Period, period: dates.Period) -> float:
    """By the calendar, whatever their zones. A vague mention counts for less, though not in proportion."""
    (start, end), (first, last) = ([moment.toordinal() for moment in each] for each in (mentioned, period))
    return float((max(min(end, last) - max(start, first), 0) / (end - start)) ** 0.5)
