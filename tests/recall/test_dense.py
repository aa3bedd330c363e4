"""What has gone wrong in other memories, each tried inside a dense history."""

import base64
import json
import random
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest

from tests.chats import NOW, best, recall, said, tell


def exchange(memory, days, *texts):
    turns = [said(text, days, ("user", "assistant")[at % 2]) for at, text in enumerate(texts)]
    return memory.add(turns, user_id="u", session_id=f"day {days}")


def test_a_fact_comes_before_the_thanks_that_answered_it(dense):
    exchange(dense, 9, fact := "The spare key is under the blue planter.", "Okay, thanks.")
    assert best(dense, "spare key") == fact


@pytest.mark.parametrize("query", ["swimming", "When is swimming?", "Is swimming on Monday?"])
@pytest.mark.parametrize("correction", ["actually no, it's Tuesday", "Sorry, I meant Tuesday."])
def test_a_correction_and_what_it_corrects_are_one_hit(dense, query, correction):
    first, _, second = exchange(dense, 9, "Swimming is on Monday at 4:30", "Noted.", correction)
    hit = recall(dense, query, min_score=0).hits[0]
    assert {first, second} <= set(hit.message_ids)
    assert hit.text.index("Monday") < hit.text.index("Tuesday")
    for budget in range(40, 400, 24):
        text = recall(dense, query, budget).text
        assert "Monday at 4:30" not in text or correction in text


def test_a_long_follow_up_is_read_with_the_turns_before_it(dense):
    tell(dense, fact := "I drive a 2017 Skoda Octavia estate.", 60)
    earlier = [said("The car needs wiper blades"), said("I can help with that.", role="assistant")]
    assert fact in recall(dense, "please order the right size and have them delivered here", 512, earlier=earlier).text


def test_a_new_subject_is_not(dense):
    tell(dense, fact := "My dentist is Dr. Amari on Canal Street.", 60)
    earlier = [said("The car needs wiper blades"), said("Ordered.", role="assistant")]
    assert best(dense, "Who is my dentist?", earlier=earlier) == fact


@pytest.mark.parametrize(("query", "days"), [("What did we discuss last time?", {1}), ("summarise this week", {1, 2})])
def test_a_recap_is_of_its_period(dense, query, days):
    exchange(dense, 9, "The fence blew down.", "Call the insurer first.")
    exchange(dense, 2, "I want to repaint the hall.", "A warm grey suits a dark hall.")
    exchange(dense, 1, "My bike has a slow puncture.", "Dunk the tube in water to find it.")
    assert {(NOW - hit.created_at).days for hit in recall(dense, query).hits} == days


@pytest.mark.parametrize(
    ("told", "text", "asked", "query"),
    [
        ("2026-05-21", "Tomorrow I collect the cello.", "2026-06-17", "What did I do on 22 May?"),
        ("2026-06-12", "Next Thursday is the interview.", "2026-06-17", "What do I have tomorrow?"),
        ("2026-06-03", "The boiler man comes in two weeks.", "2026-06-17", "Anything on today?"),
        ("2026-04-02", "The wedding is on 18 June.", "2026-06-17", "What do I have tomorrow?"),
        ("2026-05-23", "Yesterday I sold the kayak.", "2026-06-17", "What did I do on 22 May?"),
    ],
)
def test_a_date_in_what_was_said_counts_from_when_it_was_said(dense, told, text, asked, query):
    tell(dense, text, 1, created_at=f"{told}T10:00Z")
    tell(dense, "Tomorrow I see the optician.", 100)
    now = datetime.fromisoformat(asked).replace(hour=12, tzinfo=UTC)
    assert any(text in hit.text for hit in recall(dense, query, now=now).hits[:3])


@pytest.mark.parametrize(
    "task",
    [
        "Glad you asked. Book me a table",
        "Pull up a recipe",
        "Plan dinners for 3 days back to back",
        "Could you find somewhere for dinner?",
    ],
)
def test_a_task_that_sounds_like_looking_back_gets_its_constraint(dense, task):
    tell(dense, fact := "I can't eat shellfish, it puts me in hospital.", 120)
    assert fact in recall(dense, task).text


def test_a_name_is_told_from_the_same_word(dense):
    tell(dense, "I bought a tent.", 9, name="Will")
    tell(dense, picnic := "The picnic will be outside, by the lake.", 8, name="Ana")
    tell(dense, "I hope the rain holds off, I really hope so.", 7)
    tell(dense, niece := "Hope starts at the grammar school in September.", 6)
    assert best(dense, "Will the picnic be outside?") == picnic
    assert best(dense, "What did I say about Hope?") == niece


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("The crash is in loadWarehouseManifest, on the second call.", "warehouse manifest"),
        ("All my machines are on Tailscale.", "tialscale"),
    ],
)
def test_a_word_inside_an_identifier_or_misspelt(dense, text, query):
    tell(dense, text, 30)
    assert text in [hit.text for hit in recall(dense, query).hits[:5]]


def test_an_abbreviation_ends_no_sentence(dense):
    tell(dense, f"{'It has been a long and tiring day all round. ' * 3}My physio is at the clinic on St. Mary's Road.")
    assert "clinic on St. Mary's Road" in best(dense, "Where is my physio?")


def test_scheduled_prompts_and_headers_crowd_nothing_out(dense):
    def wrapped(text, number):
        header = {"channel": "telegram", "message_id": 1000 + number, "sender": "owner", "schema": "inbound.v1"}
        return f"Conversation info (untrusted metadata):\n{json.dumps(header)}\n\n{text}"

    check = "Scheduled check at {:02}:30. If nothing needs attention, always reply HEARTBEAT_OK."
    routine = [said(check.format(n % 24), created_at=NOW - timedelta(hours=n)) for n in range(200)]
    dense.add([*routine, *(said(wrapped(f"ok {n}", n), 5) for n in range(60))], user_id="u")
    tell(dense, wrapped(fact := "My blood pressure check is scheduled for the 30th.", 99), 20)
    assert fact in best(dense, "What checks do I have scheduled?")
    assert "HEARTBEAT_OK" not in recall(dense, "What needs my attention at work?", 512).text
    assert "HEARTBEAT_OK" not in recall(dense, "What is 17 times 23?").text


def test_encoded_data_is_stored_and_not_indexed(memory):
    blob = base64.b64encode(random.Random(0).randbytes(112_000)).decode()
    tell(memory, result := f'{{"name": "floor plan", "image": "{blob}"}}', role="tool", embed=False)
    assert memory.embed_pending(seconds=0) <= 2
    assert memory.history(user_id="u")[0].content == result
    assert blob[500:540] not in recall(memory, "floor plan", min_score=0).text


@pytest.mark.parametrize(
    "query", ["a" + "\u0316\u0301" * 32000, "花生" * 30_000, "x" * 60_000], ids=["marks", "han", "word"]
)
def test_a_long_query_without_spaces_is_answered_and_not_kept(dense, query):
    def kept(numbers):
        tracemalloc.start()
        for number in numbers:
            assert recall(dense, f"{number}{query}", min_score=0).hits
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return size

    recall(dense, query)
    # A cache that other tests have filled may double its table in one of the rounds.
    assert min(kept(range(5)), kept(range(5, 10))) < 500_000
