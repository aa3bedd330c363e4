"""What is read from a query's wording."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rawrag.recall.corpus import Corpus
from rawrag.recall.pipeline import current_index
from rawrag.recall.query import parse_query
from rawrag.store.filters import Filters
from rawrag.text.dates import direction, mentioned_periods, named_periods
from tests.chats import NOW, seeded, tell


@pytest.fixture
def parsed(memory):
    tell(memory, "Hello.")
    corpus = Corpus([current_index(memory.database, memory.indexer, "u")], Filters())
    return lambda text: parse_query(text, (), NOW, corpus, memory.indexer, memory.indexer.query_vector)


PERIODS = {
    "yesterday": ("2026-06-16", "2026-06-17"),
    "the day before yesterday": ("2026-06-15", "2026-06-16"),
    "What did I eat today?": ("2026-06-17", "2026-06-18"),
    "last week": ("2026-06-08", "2026-06-15"),
    "last weekend": ("2026-06-13", "2026-06-15"),
    "last Wednesday": ("2026-06-10", "2026-06-11"),
    "What did I say on Monday?": ("2026-06-15", "2026-06-16"),
    "this month": ("2026-06-01", "2026-07-01"),
    "last year": ("2025-01-01", "2026-01-01"),
    "in the past 3 days": ("2026-06-14", "2026-06-18"),
    "over the last two weeks": ("2026-06-03", "2026-06-18"),
    "three days ago": ("2026-06-14", "2026-06-15"),
    "two months ago": ("2026-04-02", "2026-05-03"),
    "in March": ("2026-03-01", "2026-04-01"),
    "in December": ("2025-12-01", "2026-01-01"),
    "last June": ("2025-06-01", "2025-07-01"),
    "last May": ("2026-05-01", "2026-06-01"),
    "in May 2023": ("2023-05-01", "2023-06-01"),
    "in 2024": ("2024-01-01", "2025-01-01"),
    "on the 3rd of March, 2025": ("2025-03-03", "2025-03-04"),
    "Sept. 9": ("2025-09-09", "2025-09-10"),
    "2026-03-01": ("2026-03-01", "2026-03-02"),
    "2026-03-01T09:30": ("2026-03-01", "2026-03-02"),
}


@pytest.mark.parametrize("text", PERIODS)
def test_periods(text):
    assert [(f"{start:%F}", f"{end:%F}") for start, end in named_periods(text, NOW)] == [PERIODS[text]]


@pytest.mark.parametrize(
    "text",
    [
        *["May I ask?", "This may sound odd", "o mar está calmo", "one of Jan's friends", "31 February"],
        *["Order lunch today", "Book it on Monday", "twenty-two days ago", "1.5 years ago"],
    ],
)
def test_words_that_only_look_like_a_past_period(text):
    assert named_periods(text, NOW) == []


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("Plan my meals this week", False),
        ("Could you find me a hotel in August?", False),
        ("List what I cooked this week", True),
        ("Book the place from last week", True),
        ("expenses in March", True),
        ("expenses in August 2025", True),
    ],
)
def test_the_date_of_a_plan_is_not_when_something_was_said(parsed, text, counts):
    assert bool(parsed(text).said_in) == counts


def test_a_day_runs_from_midnight_to_midnight_when_the_clocks_change():
    [(start, end)] = named_periods("yesterday", datetime(2026, 3, 30, 9, tzinfo=ZoneInfo("Europe/Lisbon")))
    assert end.astimezone(UTC) - start.astimezone(UTC) == timedelta(hours=23)


@seeded(150)
@given(
    words=st.lists(st.sampled_from(" ".join([*PERIODS, "0 999 29 feb 2026-13-45 2026-03-01t99"]).split()), max_size=6),
    now=st.datetimes(datetime(1000, 1, 1), datetime(9000, 1, 1), timezones=st.just(UTC)),
)
def test_any_wording_gives_periods_that_run_forwards(words, now):
    periods = [*named_periods(" ".join(words), now), *mentioned_periods(" ".join(words), now)]
    assert all(start < end for start, end in periods)


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("tomorrow", ["2026-06-18"]),
        ("on Friday", ["2026-06-19"]),
        ("next Thursday", ["2026-06-18", "2026-06-25"]),
        ("in three days", ["2026-06-20"]),
        ("a week on Monday", ["2026-06-29"]),
        ("yesterday", ["2026-06-16"]),
    ],
)
def test_days_that_are_spoken_of(text, days):
    assert sorted({f"{start:%F}" for start, _ in mentioned_periods(text, NOW)}) == days


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Order my usual lunch", "task"),
        ("Reserve uma mesa", "task"),
        ("Could you find me a hotel?", "task"),
        ("Is it safe to sand my ceiling?", "task"),
        ("Thank you Jared, find me a hotel", "task"),
        ("Plan my dinners again", "task"),
        ("What can I cook, since I had a long day?", "task"),
        ("where is my passport", "recollection"),
        ("Where did I live before?", "recollection"),
        ("Can you remind me where I parked?", "recollection"),
        ("Paste the letter that you drafted", "answer"),
        ("Which book did you recommend?", "answer"),
        ("Thanks a lot!", "none"),
        ("How far away is the moon?", "none"),
        ("Tell me everything that you remember about me", "profile"),
        ("What did we talk about on Monday?", "recap"),
    ],
)
def test_kinds(parsed, text, kind):
    kinds = parsed(text).kinds
    assert max(kinds, key=kinds.get) == kind


@pytest.mark.parametrize(
    ("text", "way"), [("When did I first ski?", -1), ("my latest job", 1), ("my first name", 0), ("last name", 0)]
)
def test_first_and_latest(text, way):
    assert direction(text) == way
