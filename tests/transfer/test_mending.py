"""Importing again what 0.1.0 imported."""

import pytest

from rawrag import Memory
from tests.transfer.exports import MISREAD, SAMPLES


@pytest.fixture
def memory(store):
    with Memory(store) as memory:
        yield memory


@pytest.fixture(autouse=True)
def old(bring):
    bring((SAMPLES / "imported-by-0.1.0.jsonl").read_bytes())


@pytest.fixture
def chat(memory):
    return lambda topic: memory.history(user_id="u", session_id=f"conversation-on-{topic}")


def test_names_order_and_what_was_dropped_come_back(bring, chat, texts):
    assert [each.content for each in chat("looms")] == ["On looms: .", "Who wrote on looms?", "Reasoning on looms."]
    assert bring(MISREAD).mended == 6
    assert [(each.role, each.content) for each in chat("looms") if each.role != "fact"] == [
        ("user", "Who wrote on looms?"),
        ("assistant", "On looms: Ada Byron."),
    ]
    assert [
        texts().count(text) for text in ("On looms: Ada Byron.", "User studies looms.", "Be brief.", "Spoken.")
    ] == [1] * 4


def test_a_third_import_changes_nothing(bring, memory):
    bring(MISREAD)
    before, summary = memory.history(user_id="u"), bring(MISREAD)
    assert (summary.stored, summary.mended, memory.history(user_id="u")) == (0, 0, before)


def test_a_correction_stands(bring, texts):
    bring(MISREAD)
    assert [text for text in texts() if "tides" in text] == ["Who wrote on tides?", "On tides: ask Grace."]


def test_nothing_forgotten_comes_back_though_it_was_never_stored(bring, chat, texts):
    bring(MISREAD)
    assert not [text for text in texts() for word in ("moths", "Secret", "Rob", "Pay") if word in text]
    assert [(each.content, each.metadata) for each in chat("kilns")] == [("On kilns: Ada Byron.", {})]


def test_what_was_forgotten_or_edited_after_the_upgrade_stays_so(bring, memory, texts):
    memory.edit(user_id="u", message_id="conversation-on-kilns-4", content="Nobody.")
    memory.forget(user_id="u", session_id="conversation-on-looms")
    bring(MISREAD)
    assert not [text for text in texts() if "looms" in text or "kilns" in text]
    memory.forget(user_id="u")
    assert (bring(MISREAD).stored, texts()) == (0, [])


def test_a_forgotten_user_gets_not_even_their_custom_instructions(bring, memory, texts):
    memory.forget(user_id="u")
    assert (bring(MISREAD).stored, texts()) == (0, [])
