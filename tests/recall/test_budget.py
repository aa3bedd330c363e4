import base64
import inspect
import json
import random
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rawrag import Memory, Preset, Windows
from rawrag.errors import InputError
from rawrag.text import tokens
from tests.chats import CHATTER, chatter, messages, recall, seeded, texts

BYTES = random.Random(0).randbytes(3000)
SAMPLES = {
    "prose": " ".join(text for exchange in CHATTER for text in exchange),
    "code": inspect.getsource(textwrap),
    "json": json.dumps([{"id": 7919 * number, "price": number / 7, "ok": True} for number in range(50)], indent=2),
    "chinese": "我对花生过敏，所以点菜的时候请避开坚果。下周三我要去上海出差，帮我订一张靠窗的高铁票。",
    "common chinese": "我们的中国学生在大学上中文。他不是日本人，我也不是。" * 5,
    "base64": base64.b64encode(BYTES).decode(),
    "base64 in lines": base64.encodebytes(BYTES).decode(),
    "url-safe base64": base64.urlsafe_b64encode(BYTES).decode(),
    "hex": BYTES.hex(),
}


@pytest.mark.parametrize("embedder", ["default", "multilingual"])
@pytest.mark.parametrize("kind", SAMPLES)
def test_the_default_count_is_at_most_a_tenth_under_o200k(kind, embedder):
    with Memory(":memory:", embedder=embedder) as memory:
        assert memory.count_tokens(SAMPLES[kind]) >= 0.9 * tokens.exact_counter("o200k_base")(SAMPLES[kind])


def test_the_default_count_wastes_little_on_prose(memory):
    assert memory.count_tokens(SAMPLES["prose"]) <= 1.15 * tokens.exact_counter("o200k_base")(SAMPLES["prose"])


@pytest.mark.parametrize(
    "options",
    [{}, {"tokenizer": "o200k_base"}, {"preset": Preset(Windows(32, 8), weights=None)}],
    ids=["estimated", "exact", "windows"],
)
@seeded(25)
@given(batch=st.lists(messages, max_size=6), query=texts, budgets=st.lists(st.integers(1, 400), min_size=4, max_size=4))
def test_no_context_exceeds_its_budget(options, batch, query, budgets):
    with Memory(":memory:", **options) as memory:
        memory.add(batch, user_id="u", embed=False)
        count = tokens.exact_counter("o200k_base") if options else memory.count_tokens
        for budget in budgets:
            context = recall(memory, f"tea {query}", budget)
            assert count(context.text) == context.tokens <= budget
            assert bool(context.text) == bool(context.hits)
            assert [hit.score for hit in context.hits] == sorted((hit.score for hit in context.hits), reverse=True)


@pytest.mark.parametrize("budget", [150, 300])
def test_a_budget_is_mostly_used(memory, budget):
    chatter(memory)
    assert 0.8 * budget <= recall(memory, "What did I ask about nature?", budget).tokens <= budget


@pytest.mark.parametrize("budget", [0, -1, 1.5, "100", True])
def test_a_budget_must_be_a_positive_whole_number(memory, budget):
    with pytest.raises(InputError, match="max_tokens"):
        recall(memory, "tea", budget)


def test_an_unknown_tokenizer_names_the_known_ones():
    with pytest.raises(InputError, match="o200k_base"):
        Memory(":memory:", tokenizer="gpt")


@seeded(100)
@given(first=texts, second=texts)
def test_the_default_count_adds_up_over_words(first, second):
    with Memory(":memory:") as memory:
        first, second, count = f"{first}x", f"x{second}", memory.count_tokens
        assert count(f"{first} {second}") == count(first) + count(second)
