"""Work that is started early changes no result, and holds nobody up."""

import subprocess
import sys
import threading

import numpy as np
import pytest

from rawrag import models
from rawrag.models import spare_cores
from rawrag.models.spare_cores import Expected
from rawrag.models.tagger import WEIGHTS, Tagger


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(spare_cores, "usable_cores", lambda: 2)


def begun(expected, work, text):
    started = threading.Event()
    expected.start(lambda text: started.set() or work(text), text)
    assert started.wait(60)


def test_a_result_is_given_once():
    begun(expected := Expected(), str.upper, "tea")
    assert [expected.take(text) for text in ("coffee", "tea", "tea")] == [None, "TEA", None]


def test_a_failure_reaches_whoever_takes_the_result():
    begun(expected := Expected(), int, "tea")
    with pytest.raises(ValueError, match="tea"):
        expected.take("tea")


def test_nobody_waits_in_a_queue():
    expected, done = Expected(), threading.Event()
    try:
        for number in range(spare_cores.MOST_THREADS):
            expected.start(lambda _: done.wait(60), f"slow {number}")
        expected.start(str.upper, "tea")
        assert expected.take("tea") is None
    finally:
        done.set()


def test_one_core_starts_nothing(monkeypatch):
    monkeypatch.setattr(spare_cores, "usable_cores", lambda: 1)
    (expected := Expected()).start(pytest.fail, "tea")
    assert expected.take("tea") is None


def test_both_sides_of_a_fork_carry_on(forked):
    def carry_on():
        begun(expected, str.upper, "coffee")
        return expected.take("tea"), expected.take("coffee")

    begun(expected := Expected(), str.upper, "tea")
    assert forked(carry_on).result() == (None, "COFFEE")
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("rawrag")]
    assert carry_on() == ("TEA", "COFFEE")


@pytest.mark.parametrize("as_query", [True, False])
def test_the_models_give_the_same_either_way(as_query):
    embedder, texts = models.load_embedder("default"), ["I take my coffee black.", "Tea?", "Always answer in French."]
    early, plain = Tagger(WEIGHTS), Tagger(WEIGHTS)
    vectors = embedder.embed_documents(texts)
    for text in texts:
        embedder.expect(text, as_query=as_query)
        early.expect(text)
    assert np.array_equal(embedder.embed_query(texts[0]), vectors[0])
    assert np.array_equal(embedder.embed_documents(texts), vectors)
    assert all(np.array_equal(early.read(text).tags, plain.read(text).tags) for text in texts)


AT_EXIT = """
import atexit, rawrag

memory = rawrag.Memory(":memory:")
memory.count_tokens("loads the model")

@atexit.register
def last():
    texts = ["I take my coffee black.", "My bicycle is green, and has three gears."]
    memory.add([{"role": "user", "content": text} for text in texts], user_id="u")
    print(memory.embed_pending(seconds=0), "black" in memory.recall("How do I take my coffee?", user_id="u").text)
"""


def test_a_program_that_is_ending_still_embeds_and_recalls():
    ended = subprocess.run([sys.executable, "-c", AT_EXIT], capture_output=True, text=True, check=True)
    assert (ended.stdout.split(), ended.stderr) == (["0", "True"], "")
