import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from rawrag.recall import gil
from tests.chats import CHATTER, chatter, recall


def test_recalls_side_by_side_give_what_they_give_alone(memory):
    chatter(memory)
    questions = [question for question, _ in CHATTER] * 3
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda question: recall(memory, question, 200).text, questions))
    assert together == [recall(memory, question, 200).text for question in questions]


def test_a_turn_that_never_ends_holds_nobody_up_for_ever(memory):
    chatter(memory)
    with gil.turn(wanted=True):
        assert "tides" in recall(memory, "tides", min_score=0).text


def test_an_error_ends_a_turn():
    with pytest.raises(KeyError), gil.turn(wanted=True):
        raise KeyError
    assert not gil._lock.locked()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_does_not_inherit_a_turn():
    with gil.turn(wanted=True):
        if not (child := os.fork()):
            os._exit(gil._lock.locked())
    assert os.waitpid(child, 0)[1] == 0
