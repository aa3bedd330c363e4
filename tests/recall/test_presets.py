import copy
import pickle
from dataclasses import replace

import pytest

from rawrag import Memory, Preset, Windows
from rawrag.errors import InputError
from rawrag.text import tokens
from tests.chats import CHATTER, best, chatter, recall, said, tell

PAPER = Preset.named("paper")
FACT = "My locker code is 4471."


@pytest.fixture(scope="module")
def paper():
    """Twenty-five sessions, of one window each."""
    with Memory(":memory:", preset="paper") as memory:
        chatter(memory)
        for day, (question, _) in enumerate(CHATTER, 2):
            tell(memory, question.upper(), day)
        memory.add([said(FACT), said("Noted.", role="assistant")], user_id="u", session_id="gym", embed=False)
        yield memory


class Counting:
    seen = 0

    def score(self, query, texts):
        self.seen = len(texts)
        return [0.0] * len(texts)


def test_the_paper_preset_has_the_papers_numbers():
    assert (PAPER.chunker, PAPER.candidates, PAPER.keep) == (Windows(256, 32), 128, 15)


def test_the_paper_preset_gives_fifteen_reranked_windows(paper):
    context = recall(paper, "What is my locker code?", explain=True)
    assert len(context.hits) == 15
    assert (context.hits[0].text, len(context.hits[0].message_ids)) == (f"user: {FACT}\nassistant: Noted.", 2)
    assert context.tokens == tokens.exact_counter("o200k_base")(context.text)
    for hit in context.hits:
        assert sum(value for name, value in hit.signals.items() if ":" not in name) == pytest.approx(hit.score)


@pytest.mark.parametrize(("changes", "hits"), [({"keep": 4}, 4), ({"candidates": 6}, 6), ({"reranker": None}, 15)])
def test_its_numbers_can_be_changed(paper, changes, hits):
    context = recall(paper, "What is my locker code?", preset=replace(PAPER, **changes))
    assert len(context.hits) == hits
    assert FACT in context.hits[0].text


def test_a_budget_smaller_than_a_window_still_gives_something():
    with Memory(":memory:", preset="paper") as memory:
        memory.add([said(FACT), *(said(answer) for _, answer in CHATTER)], user_id="u")
        assert FACT in recall(memory, "What is my locker code?", 80).text


def test_smaller_windows_overlap_in_hits_but_not_in_the_text():
    with Memory(":memory:", preset=replace(PAPER, chunker=Windows(32, 8), reranker=None)) as memory:
        tell(memory, text := " ".join(answer for _, answer in CHATTER))
        context = recall(memory, "tides")
    assert f"\nuser: {text}\n" in context.text
    assert sum(len(hit.text) for hit in context.hits) > len(text)


@pytest.mark.parametrize("preset", [PAPER, Preset()], ids=["paper", "default"])
def test_the_reranker_sees_only_the_candidates(preset):
    with Memory(":memory:", preset=replace(preset, candidates=5), reranker=(reranker := Counting())) as memory:
        chatter(memory)
        recall(memory, "What causes the tides?", min_score=0)
    assert reranker.seen == 5


def test_keep_limits_the_default_ranking_too(memory):
    chatter(memory)
    assert 0 < len(recall(memory, "What causes the tides?", min_score=0, preset=replace(Preset(), keep=3)).hits) <= 3


def test_any_one_signal_can_be_left_out(memory):
    chatter(memory)
    tell(memory, FACT)
    for signal in Preset().signals:
        assert best(memory, "What is my locker code?", preset=Preset().without(signal)) == FACT


@pytest.mark.parametrize("weights", [{"match": {"keywords": 5}}, {"match": {"cosine": 2}, "change": {}}])
def test_weights_of_ones_own(memory, weights):
    chatter(memory)
    tell(memory, FACT)
    assert best(memory, "What is my locker code?", preset=Preset(weights=weights)) == FACT


@pytest.mark.parametrize("preset", [Preset(), PAPER, Preset(keep=3).without("cosine")])
def test_a_preset_is_a_value(preset):
    assert pickle.loads(pickle.dumps(preset)) == copy.deepcopy(preset) == preset
    assert hash(copy.deepcopy(preset)) == hash(preset)


def test_weights_cannot_be_changed_in_place():
    with pytest.raises(TypeError):
        Preset().weights["match"]["cosine"] = 0


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"weights": {"matches": {}}}, "view 'matches'"),
        ({"weights": {"match": {"cosin": 1}}}, "signal 'cosin'"),
        ({"weights": {"change": {"cosine": 1}}}, "signal 'cosine'"),
        ({"weights": {"match": {"cosine": float("nan")}}}, "finite"),
        ({"weights": {"cosine": 1}}, "each view"),
        ({"chunker": 256}, "chunker"),
        ({"keep": 0}, "keep"),
        ({"candidates": None}, "candidates"),
        ({"max_tokens": None}, "max_tokens or keep"),
        ({"template": "Memories:"}, "{excerpts}"),
        ({"template": None}, "{excerpts}"),
    ],
)
def test_a_bad_preset_names_its_fault(fields, named):
    with pytest.raises(InputError, match=named):
        Preset(**fields)


def test_an_unknown_preset_names_the_known_ones():
    with pytest.raises(InputError, match="'paper'"):
        Memory(":memory:", preset="fast")


def test_a_view_without_weights_brings_nothing(memory):
    chatter(memory)
    tell(memory, FACT, 30)
    only_matches = Preset(weights={"match": {"keywords": 5.0}})
    assert FACT in recall(memory, "What is my locker code?", 68, preset=only_matches).text
