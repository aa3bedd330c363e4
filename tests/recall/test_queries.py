"""What is read from a query's wording."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rawrag.recall.query import Query
from rawrag.text.dates import named_periods
from tests.chats import NOW, seeded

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
        ("Where am I going this week?", True),
        ("What do I need to know from this week?", True),
        ("List what I cooked this week", True),
        ("Book the place from last week", True),
        ("expenses in March", True),
        ("expenses in August 2025", True),
    ],
)
def test_the_date_of_a_plan_is_not_when_something_wchunk_input(text, counts):
    assert bool(Query(text, None, NOW).periods) == counts


def test_a_day_runs_from_midnight_to_midnight_when_the_clocks_change():
    [(start, end)] = named_periods("yesterday", datetime(2026, 3, 30, 9, tzinfo=ZoneInfo("Europe/Lisbon")))
    assert end.astimezone(UTC) - start.astimezone(UTC) == timedelta(hours=23)


@seeded(150)
@given(
    words=st.lists(st.sampled_from(" ".join([*PERIODS, "0 999 29 feb 2026-13-45 2026-03-01t99"]).split()), max_size=6),
    now=st.datetimes(datetime(1000, 1, 1), datetime(9000, 1, 1), timezones=st.just(UTC)),
)
def test_any_wording_gives_periods_that_run_forwards(words, now):
    assert all(start < end for start, end in named_periods(" ".join(words), now))


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Order my usual lunch", "task"),
        ("Reserve uma mesa", "task"),
        ("Could you book a table?", "request"),
        ("Could you put it in my calendar?", "request"),
        ("Are you connected to my calendar?", "question"),
        ("Is it safe to sand the ceiling?", "request"),
        ("Can you embed this chart?", "request"),
        ("Thank you Jared, find me a hotel", "task"),
        ("Plan my dinners again", "task"),
        ("I need your advice on dinner", "task"),
        ("Draft an agenda for our Monday discussion", "task"),
        ("What can I cook, since I had a long day?", "request"),
        ("where is my passport", "question"),
        ("Where did I live before?", "recollection"),
        ("Show me that packing list again", "exchange"),
        ("What was your plan for the garden?", "you said"),
        ("Paste the letter that you drafted", "you said"),
        ("Onde eu moro?", "question"),
        ("我住在哪里？", "question"),
        ("Can you remind me where I parked?", "recollection"),
        ("Which book did you recommend?", "you said"),
    ],
)
def test_kinds(text, kind):
    assert Query(text, None, NOW).kind == kind


@pytest.mark.parametrize(
    ("text", "direction"), [("When did I first ski?", -1), ("my latest job", 1), ("my first name", 0), ("last name", 0)]
)
def test_first_and_latest(text, direction):
    assert Query(text, None, NOW).direction == direction


@pytest.mark.parametrize(
    ("text", "small"),
    [
        ("Thanks a lot!", True),
        ("Olá, tudo bem?", True),
        ("Thanks for your help", True),
        ("How much is it?", False),
        ("Thanks! My PIN?", False),
    ],
)
def test_small_talk(text, small):
    assert Query(text, None, NOW).is_small_talk == small
