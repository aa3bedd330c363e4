"""Importing again, after an erasure or an interruption, and for whom."""

import pytest

from rawrag.errors import InputError
from tests.transfer.exports import NOON, chatgpt, lines, node, said


def test_twice_adds_nothing_and_a_longer_file_adds_its_end(bring, texts):
    assert bring(said("yes", "ok", "yes")).stored == 3
    assert bring(lines(said("yes", "ok", "yes"))).already_stored == 3
    assert bring(said("yes", "ok", "yes", "more")).stored == 1
    assert texts() == ["yes", "ok", "yes", "more"]


@pytest.mark.parametrize("fields", [{}, {"session_id": "chat_history"}])
def test_different_files_without_ids_lose_nothing(bring, texts, fields):
    for file in (("first", "ok"), ("second", "ok"), ("second", "fine")):
        bring(said(*file, **fields))
    assert texts() == ["first", "ok", "second", "ok", "fine"]


def test_ids_that_start_again_in_each_conversation(bring, memory, texts):
    file = [*said("a", id=1, session_id="s"), *said("b", id=1, session_id="t"), *said("c", id=1), *said("d", id=1)]
    assert (bring(file).stored, bring(file).already_stored) == (4, 4)
    memory.forget(user_id="u", session_id="t")
    assert (bring(file).forgotten, texts()) == (1, ["a", "c", "d"])
    memory.forget(user_id="u", session_id="s")
    assert (bring(file).forgotten, texts()) == (2, ["c", "d"])
    assert (bring(file, include_forgotten=True).stored, bring(file).already_stored) == (2, 4)


def test_an_old_file_never_undoes_a_correction(bring, memory, texts):
    file = [chatgpt("c", node("user", "My card is 4111"))]
    bring(file)
    memory.add([{"role": "user", "content": "My card is [removed]", "id": "c-0"}], user_id="u", session_id="c")
    assert bring(file).skipped == {"stored with other text, which was kept": 1}
    assert texts() == ["My card is [removed]"]


@pytest.mark.parametrize("file", [said("a", "b"), [chatgpt("c", node("user", "a"), node("assistant", "b"))]])
def test_the_forgotten_stays_so_until_asked_for(bring, memory, texts, file):
    bring(file)
    memory.forget(user_id="u")
    assert (bring(file).forgotten, texts()) == (2, [])
    assert (bring(file, include_forgotten=True).stored, texts()) == (2, ["a", "b"])
    assert bring(file, user_id="v").stored == 2


def test_an_interrupted_import_resumes(bring, texts, monkeypatch):
    monkeypatch.setattr("rawrag.transfer.importing.BATCH_ENTRIES", 2)

    def interrupt(step, done, total):
        if (step, done, total) == ("Storing", 4, 7):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bring(said(*"abcdefg"), progress=interrupt)
    summary = bring(said(*"abcdefg"), embed=True)
    assert (summary.already_stored, summary.stored, summary.waiting, texts()) == (4, 3, 0, list("abcdefg"))


def test_text_is_found_before_it_is_embedded(bring, memory):
    summary = bring(said("The boiler is a Vaillant.", "Noted.", timestamp=NOON))
    assert summary.waiting == 2
    assert "[2023-11-14]\nuser: The boiler is a Vaillant." in memory.recall("vaillant", user_id="u").text


def test_users_are_never_put_together(bring, memory, texts):
    file = [*said("of a", user_id="a"), *said("of b", user_id="b")]
    with pytest.raises(InputError, match="2 users, and none is 'u'"):
        bring(file)
    with pytest.raises(InputError, match="some of none"):
        bring([*file, *said("whose?")], user_id="a")
    with pytest.raises(InputError, match="--user"):
        bring(said("whose?"), user_id=None)
    assert (bring(file, user_id="a").skipped, memory.users()) == ({"of other users": 1}, ["a"])
    assert (bring(file, user_id=None).users, texts("b")) == (["a", "b"], ["of b"])
    assert (bring(file[:1], user_id="renamed").stored, texts("renamed")) == (1, ["of a"])
