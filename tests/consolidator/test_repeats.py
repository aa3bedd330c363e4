import numpy as np
import pytest

from rawrag import Memory, Policy
from rawrag.consolidator import clusters
from tests.consolidator.desk import PLOTTER, USER, VPN, day, live, recalled, rows, say


def test_repeats_fold_into_the_newest_which_shows_what_it_stands_for(store):
    with Memory(store) as memory:
        ids = [say(memory, on, *VPN) for on in (0, 5, 9)]
        say(memory, 3, *PLOTTER)
        report = memory.consolidate()
        assert (report.examined, report.archived, report.reasons) == (8, 4, {"repeat": 4})
        assert {move.kept_id for move in report.moves} == {ids[2][1]}
        text = recalled(memory, "VPN")
        assert text.count(VPN[1]) == 1
        assert "stands for 3, 2026-01-01 to 2026-01-10" in text
        assert recalled(memory, "VPN", include_archived=True).count(VPN[1]) == 3
        assert len(memory.history(user_id=USER)) == 8


def test_a_later_run_hands_the_count_on(memory):
    for on in range(4):
        say(memory, on, *VPN)
        memory.consolidate()
    assert "stands for 4, 2026-01-01 to 2026-01-04" in recalled(memory, "VPN")


def test_an_imported_old_repeat_never_becomes_the_keeper(memory):
    newest = say(memory, 9, *VPN)
    say(memory, 1, *VPN)
    assert memory.consolidate().moves[0].kept_id == newest[1]


@pytest.mark.parametrize("policy", [Policy(), Policy.tickets(), Policy.knowledge_base()])
def test_texts_that_differ_in_what_matters_are_not_repeats(memory, policy):
    frame = "For the record, and so that the whole care team has it in the notes for the next visit: {}"
    pairs = [
        ("I take 5 mg of it.", "I take 50 mg of it."),
        ("I take 5 mg of it.", "I take 5 ml of it."),
        ("I take two tablets.", "I take three tablets."),
        ("I am allergic to peanuts.", "I am not allergic to peanuts."),
        ("I can eat eggs.", "I can't eat eggs."),
        ("I am allergic to peanuts.", "I am allergic to shellfish."),
        ("my doctor is Anna.", "my doctor is Hanna."),
        ("it was -4 degrees.", "it was 4 degrees."),
        ("it costs $40.", "it costs €40."),
        ("error #404 came up.", "error #500 came up."),
        ("I chose plan A.", "I chose plan B."),
        ("我对花生过敏", "我对花生不过敏"),
    ]
    for number, pair in enumerate(pairs):
        for on, text in enumerate(pair):
            say(memory, on, frame.format(text), user_id=f"user-{number}")
    assert [pairs[int(move.user_id[5:])] for move in memory.consolidate(policy=policy).moves] == []


def test_the_order_of_words_matters_and_so_does_one_word_more(memory):
    say(memory, 0, "I prefer tea over coffee.", role="assistant")
    say(memory, 1, "I prefer coffee over tea.", role="assistant")
    say(memory, 0, "My sister has been a strict vegan for years.")
    say(memory, 1, "My sister's friend has been a strict vegan for years.")
    assert memory.consolidate().archived == 0


def test_the_first_capital_the_last_stop_and_contractions_do_not(memory):
    say(memory, 0, "we can't log in to the portal")
    say(memory, 1, "We cannot log in to the portal.")
    assert memory.consolidate().archived == 1


def test_a_series_of_readings_stays_whole_even_where_a_value_recurs(memory):
    for on, value in enumerate([120, 124, 120, 120, 131, 124]):
        say(memory, on, f"My blood pressure is {value} over 80.", "Noted.")
        say(memory, on, "I went for a run today.", "Well done.")
    assert memory.consolidate().archived == 0


@pytest.mark.parametrize("when", ["next Thursday", "on Friday", "this weekend", "last month", "two days ago"])
def test_the_same_words_on_another_day_may_name_another_date(memory, when):
    for on in (0, 40, 40):
        say(memory, on, f"The date of the interview: {when}.", "Noted.")
    assert memory.consolidate().archived == 2


def test_only_whole_exchanges_fold(memory):
    say(memory, 0, *VPN)
    say(memory, 1, VPN[0], "Restart your router.")
    say(memory, 2, "Book a table at Luigi's.", "Shall I confirm it?", "Yes", "Done.")
    say(memory, 3, "Cancel my gym plan.", "Shall I confirm it?", "Yes", "Done.")
    assert memory.consolidate().archived == 0


def test_two_speakers_do_not_repeat_each_other_but_two_agents_do(memory):
    memory.add([{"role": "user", "name": name, "content": "I live in Lyon."} for name in ("Ana", "Bo")], user_id=USER)
    for agent_id in ("triage", "resolution", "escalation"):
        say(memory, 1, "The customer is on the annual plan.", role="assistant", agent_id=agent_id)
    assert memory.consolidate().archived == 2
    assert live(memory).count("I live in Lyon.") == 2


def test_users_are_consolidated_apart(memory):
    for user_id in ("a", "a", "b", "b", "c"):
        say(memory, 0, *VPN, user_id=user_id)
    assert memory.consolidate(user_id="a").archived == 2
    assert len(live(memory, "b")) == 4
    assert memory.consolidate().archived == 2
    assert memory.consolidate(user_id="nobody").examined == 0
    assert memory.users() == ["a", "b", "c"]


def test_a_filter_that_leaves_out_the_keeper_finds_the_repeat(memory):
    say(memory, 0, *VPN, agent_id="triage")
    say(memory, 0, "The VPN is slow from home.", "Try a cable.", agent_id="triage")
    say(memory, 9, *VPN, agent_id="resolution")
    memory.consolidate()
    for only in ({"session_id": "day-0"}, {"agent_id": "triage"}, {"before": day(5)}):
        assert recalled(memory, "VPN", **only).count(VPN[1]) == 1
    assert recalled(memory, "VPN", after=day(-1)).count(VPN[1]) == 1


def test_a_dry_run_tells_what_a_run_does_and_changes_nothing(memory):
    for on in range(3):
        say(memory, on, *VPN)
    before = rows(memory)
    planned = memory.consolidate(dry_run=True)
    assert rows(memory) == before
    assert str(planned) == "Would archive 4 of 6 messages (repeat: 4)."
    assert memory.consolidate().moves == planned.moves
    assert "VPN" not in repr(planned) + repr(planned.moves)


def test_the_paper_preset_loses_no_live_text_to_a_window_that_begins_in_the_archive(path):
    with Memory(path, preset="paper") as memory:
        say(memory, 0, *VPN, *PLOTTER)
        say(memory, 1, *VPN)
        assert memory.consolidate().archived == 2
        text = recalled(memory, "VPN")
        assert (text.count(VPN[1]), text.count(PLOTTER[1])) == (1, 1)


def test_odd_text_is_no_trouble(memory):
    for on in range(2):
        for text in ("", "   ", "👍", "half \ud83d pair and \0 in it", "word " * 3000):
            say(memory, on, text, role="assistant")
    assert memory.consolidate(policy=Policy.tickets(), dry_run=True).archived == memory.consolidate().archived == 3


def test_splitting_many_rows_keeps_every_row_and_finds_the_pairs(monkeypatch):
    monkeypatch.setattr(clusters, "LARGEST_CELL", 400)
    vectors = np.random.default_rng(0).normal(size=(1000, 32)).astype(np.float32)
    vectors = np.tile(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), (2, 1))
    found = sorted(clusters.clusters(range(2000), (vectors, 0.99)))
    assert found == [[row, row + 1000] for row in range(1000)]
