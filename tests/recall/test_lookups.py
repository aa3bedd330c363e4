"""Words that the history holds are found, however little they look like a question."""

import pytest

from benchmarks import dense_lives, histories
from rawrag import Memory

SAID = ["I'm allergic to peanuts, badly.", "Zanzibar quokka", "a0", "Hi, I'm Ann.", "Thanks, that worked. I keep bees."]


@pytest.fixture(scope="module")
def memory():
    with Memory(":memory:") as memory:
        memory.add(histories.in_order(dense_lives.read("fit")[3].case), user_id="u")
        texts = [*SAID, *(f"Kayak note {number}." for number in range(60))]
        memory.add([{"role": "user", "content": text} for text in texts], user_id="u", session_id="notes")
        yield memory


@pytest.mark.parametrize("query", ["peanuts", "bees", "quokka", "a0", "Kayak note 50."])
def test_bare_words_find_the_passage_that_holds_them(memory, query):
    assert query in memory.recall(query, user_id="u").hits[0].text


@pytest.mark.parametrize("query", ["hi", "thanks", "thank you, that worked", "ok great"])
def test_small_talk_that_was_said_before_finds_nothing(memory, query):
    assert memory.recall(query, user_id="u").hits == []
