"""The ranking's signals. Each gives a value for every passage on the shortlist, or None if it has nothing to say."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rawrag.index.columns import Ints
from rawrag.models.vectors import Floats
from rawrag.policy import DAY
from rawrag.recall.arrays import best, share_of_best
from rawrag.recall.shortlist import OWN, PROMPT, REPLY, Shortlist
from rawrag.text.keywords import FIRST_PERSON, QUESTION, TIME_WORD, names

Values = NDArray[Any]
V = TypeVar("V", bound=Values | None)

ECHO_FROM, ECHO_FULL = 0.55, 0.85
FEEDBACK, NAMES_READ = 4, 24  # passages
SIGNALS: dict[str, Callable[[Shortlist], Values | None]] = {}


def signal(function: Callable[[Shortlist], V]) -> Callable[[Shortlist], V]:
    """Registers it. It is worked out once for a query, however many other signals build on it."""

    def once(s: Shortlist) -> V:
        if function not in s.known:
            s.known[function] = function(s)
        values: V = s.known[function]
        return values

    SIGNALS[function.__name__] = once
    return once


# The passage and the query.


@signal
def cosine(s: Shortlist) -> Values:
    return s.matches.cosine[s.numbers]


@signal
def very_close(s: Shortlist) -> Values:
    """Past two deviations, more likeness is weaker evidence."""
    return (cosine(s) - 2).clip(0)


@signal
def echo(s: Shortlist) -> Values:
    """It all but repeats the query: the same task from another day, and not a fact that the task needs."""
    tells = np.maximum(*(s.corpus.likelihood(tag, s.numbers) for tag in ("fact", "event")))
    values: Values = _echo(s, s.numbers) * (1 - tells) * s.by_user
    values[s.matches.singles_out(s.numbers)] = 0
    return values


@signal
def needed(s: Shortlist) -> Values:
    return s.needed


@signal
def keywords(s: Shortlist) -> Values:
    return s.words.bm25[s.numbers]


@signal
def share_of_query(s: Shortlist) -> Values:
    return s.words.weight_of(s.words.held[s.numbers])


@signal
def coverage(s: Shortlist) -> Values:
    return share_of_best(share_of_query(s).copy())


@signal
def like_the_best(s: Shortlist) -> Values | None:
    """It is like the best matches, as the other items of a list would be."""
    if not s.embedded.any():
        return None
    top = best(s.rough[s.numbers] + s.by_user, FEEDBACK)
    centre = s.corpus.vectors(s.numbers[top]).mean(axis=0) - s.corpus.mean_vector
    products = s.corpus.products(s.numbers, centre)
    values: Values = (products - products[s.embedded].mean()) / max(float(centre @ centre), 0.01) * s.embedded
    return values.clip(max=0.6)  # or the best would gain most, by being like themselves


@signal
def expected_answer(s: Shortlist) -> Values | None:
    """It holds the query's terms, with a time for "when" or a number for "how many"."""
    return coverage(s) * (s.columns.marks[s.numbers] & expected != 0) if (expected := s.words.expected_marks) else None


@signal
def other_speaker(s: Shortlist) -> Values | None:
    return ~s.corpus.named(s.query.speaker)[s.numbers] if s.query.speaker else None


@signal
def same_name(s: Shortlist) -> Values | None:
    """It has Hope as a name, as the query does, and not as a word."""
    if not (named := s.words.names - set(s.query.people)):
        return None
    shares = np.zeros(len(s), np.float32)
    for row in best(keywords(s), NAMES_READ).tolist():
        text = s.corpus.text(s.numbers.item(row))
        if any(name in text for name in named):
            shares[row] = len(named & names(text)) / len(named)
    return shares


# What is around it.


@signal
def message_cosine(s: Shortlist) -> Values:
    return s.message_cosines[OWN]


@signal
def prompt_cosine(s: Shortlist) -> Values:
    """The best match in the message that it follows."""
    return s.message_cosines[PROMPT]


@signal
def message_keywords(s: Shortlist) -> Values:
    return s.message_keywords[OWN]


@signal
def prompt_keywords(s: Shortlist) -> Values:
    return s.message_keywords[PROMPT]


@signal
def reply_cosine(s: Shortlist) -> Values:
    """The best match in the message that follows it."""
    return s.message_cosines[REPLY]


@signal
def reply_keywords(s: Shortlist) -> Values:
    return s.message_keywords[REPLY]


@signal
def whole_cosine(s: Shortlist) -> Values:
    """About what the vector of its whole message would give."""
    counts = s.over_messages(np.add, s.columns.terms)[OWN] / np.maximum(s.columns.terms[s.numbers], 1)
    values: Values = s.over_messages(np.add, s.matches.cosine)[OWN] / counts.clip(1) ** 0.75
    return values


@signal
def exchange_cosine(s: Shortlist) -> Values:
    """Either the reply or what it answers may name the subject."""
    better: Values = np.maximum(cosine(s), prompt_cosine(s))
    return better


@signal
def prompt_echo(s: Shortlist) -> Values:
    return _echo(s, s.prompt)


@signal
def next_cosine(s: Shortlist) -> Values:
    return s.matches.cosine[s.following]


@signal
def nearby_keywords(s: Shortlist) -> Values:
    """The terms within four passages on each side."""
    near = [s.numbers]
    for step in (s.columns.previous, s.corpus.columns.next):
        at = s.numbers
        for _ in range(4):
            near.append(at := np.where(at < 0, -1, step[at]))
    return share_of_best(s.words.weight_of(np.bitwise_or.reduce(s.words.held[np.array(near)])))


@signal
def session_coverage(s: Shortlist) -> Values:
    """The terms anywhere on that day of its session."""
    return share_of_best(s.words.weight_of(s.over_sittings(np.bitwise_or, s.words.held)))


@signal
def session_cosine(s: Shortlist) -> Values:
    """The best match on that day of its session."""
    values = s.over_sittings(np.maximum, s.matches.cosine)
    behind: Values = values - values.max()
    return behind


@signal
def session_keywords(s: Shortlist) -> Values:
    return s.over_sittings(np.maximum, s.words.bm25)


# When it was said, and of when.


@signal
def in_period(s: Shortlist) -> Values | None:
    return None if s.matches.in_period is None else s.matches.in_period[s.numbers]


@signal
def about_period(s: Shortlist) -> Values | None:
    """It speaks of the period, from outside it."""
    if s.matches.about_period is None:
        return None
    values: Values = s.matches.about_period[s.numbers]
    return values if (said := in_period(s)) is None else values * ~said


@signal
def of_another_time(s: Shortlist) -> Values | None:
    """It has a word such as "tomorrow", which meant another day."""
    if (about := about_period(s)) is None:
        return None
    values: Values = (s.columns.marks[s.numbers] & TIME_WORD != 0) & (about == 0)
    return values if (said := in_period(s)) is None else values & ~said


@signal
def age(s: Shortlist) -> Values:
    """Counted back from the newest, so that a ranking doesn't change while nothing is said."""
    time = s.columns.time[s.numbers]
    return _log((time.max() - time) // DAY) - 3


@signal
def first_or_last(s: Shortlist) -> Values | None:
    """For "the first time" or "most recently": how little of the good matches lies further that way."""
    if not (direction := s.words.direction):
        return None
    order = np.argsort(s.columns.time[s.numbers], kind="stable")[::direction]
    mass = np.exp(np.minimum(cosine(s), 4) + 4 * keywords(s) + 2 * s.by_user)[order]
    passed = np.empty(len(s), np.float32)
    passed[order] = mass.cumsum() / max(mass.sum(), 1e-6)
    return passed * passed  # steeper at the end that matters


# What sort of passage it is.


@signal
def fact(s: Shortlist) -> Values:
    return _tag(s, "fact")


@signal
def event(s: Shortlist) -> Values:
    return _tag(s, "event")


@signal
def change(s: Shortlist) -> Values:
    return _tag(s, "change")


@signal
def instruction(s: Shortlist) -> Values:
    """It comes among the standing instructions anyway."""
    return s.corpus.likelihood("instruction", s.numbers)


@signal
def wish(s: Shortlist) -> Values:
    """It may be an instruction, if not surely enough to stand."""
    return _tag(s, "instruction").clip(max=1)


@signal
def pasted(s: Shortlist) -> Values:
    is_pasted: Values = s.columns.pasted_stop[s.numbers] > 0
    return is_pasted


@signal
def routine(s: Shortlist) -> Values:
    """It has been said many times in the same words, as a scheduled prompt or a header is."""
    return s.matches.routine[s.numbers]


@signal
def length(s: Shortlist) -> Values:
    return _log(s.columns.terms[s.numbers]) - 3


@signal
def message_length(s: Shortlist) -> Values:
    """A long message gets no advantage from its many passages."""
    return _log(np.minimum(s.over_messages(np.add, s.columns.terms)[OWN], 650)) - 4


@signal
def question(s: Shortlist) -> Values:
    asks: Values = s.columns.marks[s.numbers] & QUESTION != 0
    return asks & s.by_user


@signal
def first_person(s: Shortlist) -> Values:
    marked: Values = s.columns.marks[s.numbers] & FIRST_PERSON != 0
    return marked & s.by_user


@signal
def opening(s: Shortlist) -> Values:
    """People begin a conversation with their news."""
    first_of_the_day: Values = (s.prompt < 0) | (s.columns.sitting[s.prompt] != s.columns.sitting[s.numbers])
    return first_of_the_day


@signal
def novelty(s: Shortlist) -> Values:
    """Words that are hardly used elsewhere: names, places, particulars."""
    return _log(s.columns.rare_terms[s.numbers].clip(0))  # the count may lag behind an erasure


@signal
def digression(s: Shortlist) -> Values:
    """How unlike its neighbours it is, as an aside would be. Zero if that isn't known yet."""
    later, embedded = np.array([s.numbers, s.following]), s.columns.embedded
    known = (later >= 0) & (s.columns.previous[later] >= 0) & embedded[later] & embedded[s.columns.previous[later]]
    likeness = s.columns.likeness[later] * known
    unlike = likeness.sum() / max(known.sum(), 1) * known - likeness
    mean: Values = unlike.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    return mean


# Where two signals together say less, or more, than their sum.


@signal
def overlap(s: Shortlist) -> Values:
    """Vectors and keywords that agree are partly the same evidence."""
    both: Values = (cosine(s) + next_cosine(s)) * nearby_keywords(s)
    return both


@signal
def long_question(s: Shortlist) -> Values:
    """A short question tells nothing, and a long one gives its background."""
    both: Values = message_length(s) * question(s)
    return both


def _echo(s: Shortlist, numbers: Ints) -> Values:
    closeness: Floats = s.matches.cosine[numbers] * s.matches.to_closeness
    values: Values = np.interp(closeness, (ECHO_FROM, ECHO_FULL), (0, 1))
    return values


def _tag(s: Shortlist, name: str) -> Values:
    values: Values = (s.corpus.logit(name, s.numbers).clip(-6, 3) + 3) * s.by_user
    return values


def _log(counts: Ints) -> Floats:
    logs: Floats = np.log1p(counts, dtype=np.float32)
    return logs
