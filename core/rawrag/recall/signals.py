"""The ranking's signals. Each gives a value for every passage, or None if it has nothing to say of this query."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rawrag.index.postings import Ints
from rawrag.models.vectors import Floats
from rawrag.recall.associations import associations
from rawrag.recall.matches import Matches, at
from rawrag.store.log import instant
from rawrag.text.keywords import FIRST_PERSON

Values = NDArray[Any]
V = TypeVar("V", bound=Values | None)

MOST_PERIODS = 4
ECHO_FROM, ECHO_FULL = 0.55, 0.85
SIGNALS: dict[str, Callable[[Matches], Values | None]] = {}


def signal(function: Callable[[Matches], V]) -> Callable[[Matches], V]:
    """Registers it. It is worked out once for a query, however many other signals build on it."""

    def once(m: Matches) -> V:
        if function not in m.known:
            m.known[function] = function(m)
        values: V = m.known[function]
        return values

    SIGNALS[function.__name__] = once
    return once


# The passage and the query.


@signal
def cosine(m: Matches) -> Values:
    return m.cosine


@signal
def very_close(m: Matches) -> Values:
    """Past two deviations, more likeness is weaker evidence."""
    return np.maximum(m.cosine - 2, 0)


@signal
def echo(m: Matches) -> Values:
    """It all but repeats the query: the same task from another day, and not a fact that the task needs."""
    return ((m.closeness - ECHO_FROM) / (ECHO_FULL - ECHO_FROM)).clip(0, 1)


@signal
def needed(m: Matches) -> Values:
    """It is like the facts that such tasks rest on. A query that looks back already names what it needs."""
    query = m.query
    if (
        query.vector is None
        or query.kind in ("recollection", "you said")
        or not (known := associations(query.embedder_name))
    ):
        return m.cosine
    return m.standardised(m.towards(known.needed_by(query.vector))[0])


@signal
def keywords(m: Matches) -> Values:
    return m.bm25


@signal
def coverage(m: Matches) -> Values:
    return m.coverage(m.held)


@signal
def expected_answer(m: Matches) -> Values | None:
    """It holds the query's terms, with a time for "when" or a number for "how many"."""
    return coverage(m) * (m.columns.marks & expected != 0) if (expected := m.query.expected_marks) else None


@signal
def other_speaker(m: Matches) -> Values | None:
    return ~m.corpus.named(m.query.speaker) if m.query.speaker else None


# What is around it.


@signal
def session_coverage(m: Matches) -> Values:
    """The terms anywhere on that day of its session."""
    held = np.zeros(m.columns.sitting.max() + 1, np.uint32)
    np.bitwise_or.at(held, m.columns.sitting, m.held)
    return m.coverage(held)[m.columns.sitting]


@signal
def nearby_keywords(m: Matches) -> Values:
    """The terms within four passages on each side."""
    held = m.held | at(m.held, m.columns.previous) | at(m.held, m.corpus.following)
    back, on = (_three_steps(step) for step in (m.columns.previous, m.corpus.following))
    return m.coverage(held | at(held, back) | at(held, on))


@signal
def next_cosine(m: Matches) -> Values:
    return at(m.cosine, m.corpus.following)


@signal
def prompt_cosine(m: Matches) -> Values:
    """The best match in the message that it follows."""
    return at(np.maximum.reduceat(m.cosine, m.message_starts[:-1])[m.message], m.prompt)


@signal
def exchange_cosine(m: Matches) -> Values:
    """Either the reply or what it answers may name the subject."""
    better: Values = np.maximum(m.cosine, prompt_cosine(m))
    return better


@signal
def prompt_echo(m: Matches) -> Values:
    return at(echo(m), m.prompt)


@signal
def prompt_keywords(m: Matches) -> Values:
    return at(m.coverage(np.bitwise_or.reduceat(m.held, m.message_starts[:-1]))[m.message], m.prompt)


@signal
def session_cosine(m: Matches) -> Values:
    """The best match on that day of its session."""
    return _best_of_group(m.cosine, m.columns.sitting)


@signal
def session_keywords(m: Matches) -> Values:
    return _best_of_group(m.bm25, m.columns.sitting)


# When it was said.


@signal
def in_period(m: Matches) -> Values | None:
    time, periods = m.columns.time, m.query.periods[:MOST_PERIODS]
    return np.any([(time >= instant(start)) & (time < instant(end)) for start, end in periods], 0) if periods else None


@signal
def first_or_last(m: Matches) -> Values | None:
    """For "the first time" or "most recently": how little of the good matches lies further that way."""
    if not (direction := m.query.direction):
        return None
    order = np.argsort(m.columns.time, kind="stable")[::direction]
    mass = np.exp(np.minimum(m.cosine, 4) + 4 * m.bm25 + 2 * m.by_user)[order] * m.corpus.allowed[order]
    passed = np.empty(m.corpus.size, np.float32)
    passed[order] = mass.cumsum() / max(mass.sum(), 1e-6)
    passed *= passed  # steeper at the end that matters
    return passed


# What sort of passage it is.


@signal
def length(m: Matches) -> Values:
    return _log(m.columns.terms)


@signal
def message_length(m: Matches) -> Values:
    """A long message gets no advantage from its many passages."""
    return _log(m.message_terms)[m.message]


@signal
def question(m: Matches) -> Values:
    return m.asks & m.by_user


@signal
def first_person(m: Matches) -> Values:
    marked: Values = m.columns.marks & FIRST_PERSON != 0
    return marked & m.by_user


@signal
def opening(m: Matches) -> Values:
    """People begin a conversation with their news."""
    first_of_the_day: Values = at(m.columns.sitting + 1, m.prompt) != m.columns.sitting + 1
    return first_of_the_day


@signal
def novelty(m: Matches) -> Values:
    """Words that are hardly used elsewhere: names, places, particulars."""
    return _log(m.columns.rare_terms)


@signal
def digression(m: Matches) -> Values:
    """How unlike its neighbours it is, as an aside would be. Zero if that isn't known yet."""
    known = (m.embedded & at(m.embedded, m.columns.previous)).astype(np.float32)
    likeness = m.columns.likeness.astype(np.float32) * known
    unlike = (likeness.sum() / max(known.sum(), 1) * known - likeness) / 1000
    mean: Values = (unlike + at(unlike, m.corpus.following)) / np.maximum(known + at(known, m.corpus.following), 1)
    return mean


# Where two signals together say less, or more, than their sum.


@signal
def overlap(m: Matches) -> Values:
    """Vectors and keywords that agree are partly the same evidence."""
    both: Values = (m.cosine + next_cosine(m)) * nearby_keywords(m)
    return both


@signal
def long_and_in_session(m: Matches) -> Values:
    """The session's terms say more for a short message, which has few of its own."""
    both: Values = message_length(m) * session_coverage(m)
    return both


@signal
def long_question(m: Matches) -> Values:
    """A short question tells nothing, and a long one gives its background."""
    both: Values = message_length(m) * question(m)
    return both


def _log(counts: Ints) -> Floats:
    logs: Floats = np.log1p(counts, dtype=np.float32)
    return logs


def _three_steps(step: Ints) -> Ints:
    padded = np.append(step, -1)
    return padded.take(padded.take(step))


def _best_of_group(values: Floats, groups: Ints) -> Floats:
    best = np.zeros(groups.max() + 1, np.float32)
    np.maximum.at(best, groups, values)
    return best.take(groups)
