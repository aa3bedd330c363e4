"""Recall at the edges: tiny and odd stores, filters, shared users, huge input."""

import base64
import random
from datetime import timedelta

import pytest

from rawrag import Memory
from rawrag.errors import ModelError
from tests.chats import CHATTER, NOW, best, chatter, recall, said, tell

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

QUERIES = ["What is the wifi password?", "Set up the wifi", "What did you say about wifi?", "the latest wifi password"]


@pytest.mark.parametrize("embed", [True, False])
@pytest.mark.parametrize("role", ["user", "assistant", "tool", "system"])
def test_a_store_of_one_role(memory, role, embed):
    tell(memory, fact := "The wifi password is tulip42.", role=role, embed=embed)
    assert {best(memory, query) for query in QUERIES} == {fact}
    assert f"\n{role}: {fact}\n" in recall(memory, "wifi").text
    for _, answer in CHATTER:
        tell(memory, answer, 2, role=role, embed=embed)
    assert {best(memory, query) for query in QUERIES} == {fact}


@pytest.mark.parametrize("content", ["", " \n "])
def test_nothing_but_empty_messages_gives_nothing(memory, content):
    tell(memory, content)
    assert recall(memory, "anything at all").text == ""


@pytest.mark.parametrize("content", ["...", "🙂", "a <|endoftext|> b", "half \ud83d pair", "nul \0 byte", "\u200b"])
def test_odd_text_is_stored_and_found(memory, content):
    tell(memory, content)
    context = recall(memory, f"find {content}", min_score=0)
    assert len(context.hits) == 1
    assert b"\0" not in context.text.encode()


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"session_id": "a"}, {"green"}),
        ({"agent_id": "barista"}, {"black"}),
        ({"after": NOW - timedelta(days=5)}, {"black", "mint"}),
        ({"before": NOW - timedelta(days=5)}, {"green"}),
        ({"metadata": {"place": "home"}}, {"mint"}),
        ({"exclude": ["black"]}, {"green", "mint"}),
        ({"session_id": "none"}, set()),
        ({"session_id": "a", "agent_id": "barista"}, set()),
    ],
)
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_filters_hold_for_neighbours_too(preset, filters, expected):
    with Memory(":memory:", preset=preset) as memory:
        memory.add([said("Some green tea?", 9, id="green")], user_id="u", session_id="a")
        memory.add([said("Or black tea?", 5, "assistant", id="black")], user_id="u", session_id="b", agent_id="barista")
        memory.add([said("No, mint tea.", 1, id="mint", metadata={"place": "home"})], user_id="u", session_id="b")
        context = recall(memory, "Which tea did I have most recently?", **filters)
    assert {id for hit in context.hits for id in hit.message_ids} == expected
    assert {tea for tea in ("green", "black", "mint") if tea in context.text} == expected


def test_a_filter_that_leaves_only_poor_matches_still_gives_them(memory):
    chatter(memory)
    tell(memory, "I take my coffee black.")
    assert "reverse a list" in recall(memory, "Order me a coffee", session_id="chatter 0").text


@pytest.mark.parametrize(("own", "theirs"), [(True, True), (True, False), (False, True), (False, False)])
def test_shared_users_are_read_only_when_named(memory, own, theirs):
    chatter(memory, own)
    tell(memory, fact := "The staging server is pve-01.", user_id="team", embed=theirs)
    tell(memory, "My staging server is secret-9.", user_id="stranger")
    assert "pve-01" not in recall(memory, "Which is the staging server?").text
    context = recall(memory, "Which is the staging server?", shared=["team", "nobody", "u"])
    assert (context.hits[0].text, context.hits[0].user_id) == (fact, "team")
    assert f"user (shared by team): {fact}" in context.text
    assert "secret-9" not in context.text
    assert best(memory, "staging server", user_id="newcomer", shared=["team"]) == fact


def test_a_budget_too_small_for_any_excerpt_gives_nothing(memory):
    tell(memory, "I take my coffee black.")
    whole = recall(memory, "coffee")
    for budget in (1, 5, whole.tokens - 1):
        context = recall(memory, "coffee", budget)
        assert (context.text, context.tokens, context.hits) == ("", 0, [])
    assert recall(memory, "coffee", whole.tokens + 2).text == whole.text


@pytest.mark.parametrize("role", ["user", "assistant", "tool"])
@pytest.mark.parametrize("budget", [200, 2000])
def test_a_fact_inside_a_huge_message(memory, role, budget):
    filler = " ".join(f"Row {number} was checked and passed." for number in range(1500))
    tell(memory, f"{filler} The vault combination is 7-31-12. {filler}", role=role, embed=False)
    context = recall(memory, "What is the vault combination?", budget)
    assert "7-31-12" in context.hits[0].text
    assert context.tokens <= budget


@pytest.mark.parametrize("shape", ["{ask}\n{paste}", "{paste}\n{ask}"])
@pytest.mark.parametrize(
    "paste",
    ["lorem ipsum dolor " * 3000, base64.b64encode(random.Random(0).randbytes(30_000)).decode(), "?" * 50_000],
    ids=["words", "base64", "marks"],
)
def test_a_request_at_either_end_of_a_huge_query(memory, shape, paste):
    tell(memory, fact := "I take my coffee black.")
    tell(memory, "My bicycle is red.", 2)
    assert best(memory, shape.format(ask="Order me a coffee.", paste=paste)) == fact


class Prefers:
    def __init__(self, word, score=50.0):
        self.word, self.high = word, score

    def score(self, query, texts):
        return [self.high * (self.word in text) for text in texts]


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("tea", ["green", "black"])
def test_a_reranker_object_decides_between_like_messages(preset, tea):
    with Memory(":memory:", preset=preset, reranker=Prefers(tea)) as memory:
        tell(memory, "I like green tea.", 1)
        tell(memory, "I like black tea.", 2)
        assert tea in best(memory, "Which tea do I like?")


def test_a_reranker_that_gives_no_numbers_is_an_error():
    with Memory(":memory:", reranker=Prefers("tea", float("nan"))) as memory:
        tell(memory, "I like green tea.", 1)
        tell(memory, "I like black tea.", 2)
        with pytest.raises(ModelError, match="finite score"):
            recall(memory, "Which tea do I like?")
