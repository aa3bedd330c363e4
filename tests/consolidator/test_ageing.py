import math

import pytest

from rawrag import Memory, Policy
from rawrag.errors import InputError
from rawrag.store import users, uses
from tests.consolidator.desk import PLOTTER, USER, VPN, day, live, recalled, regrets, rows, say

HARSH = Policy(half_life_days=30, min_importance=0.2)


def test_recency_halves_and_importance_weighs_it_with_frequency():
    assert Policy.tickets().recency(60) == Policy.knowledge_base().recency(360) == 0.25
    assert Policy().recency(10_000) == 1
    assert Policy.tickets().importance(30, 0) == pytest.approx(0.2)
    assert Policy.tickets().importance(30, 500) == pytest.approx(0.8)
    assert Policy.tickets(recency_weight=1, frequency_weight=0).importance(30, 500) == 0.5


@pytest.mark.parametrize(
    "wrong",
    [
        {"half_life_days": 0},
        {"half_life_days": "30"},
        {"min_importance": 2},
        {"similarity": math.nan},
        {"similarity": None},
        {"purge_after_days": -1},
        {"recency_weight": 0, "frequency_weight": 0},
    ],
)
def test_a_wrong_policy_names_its_fault(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Policy(**wrong)


def test_a_recall_writes_only_its_uses_which_go_with_their_message(store):
    def state():
        with memory.database.read() as connection:
            return uses.stored(connection, USER), users.state(connection, USER)

    with Memory(store) as memory:
        _, answer = say(memory, 0, *VPN)
        before = state()
        for options in ({}, {}, {"record_use": False}):
            recalled(memory, "VPN", **options)
        assert state()[1] == before[1]
        memory.forget(user_id=USER, message_ids=[answer])
        before = state()
    with Memory(store) as memory:
        assert [times for times, _ in state()[0].values()] == [2]
        assert state()[1] == before[1]


def test_only_a_threshold_archives_what_is_stale_and_a_use_keeps_it_fresh(memory):
    say(memory, 0, *VPN)
    say(memory, 1, *PLOTTER)
    for policy in (Policy(), Policy.tickets(), Policy.knowledge_base()):
        assert memory.consolidate(policy=policy, now=day(5000)).archived == 0
    recalled(memory, "VPN", on=95, session_id="day-0")
    report = memory.consolidate(policy=HARSH, now=day(100))
    assert (report.reasons, live(memory)) == ({"stale": 2}, [*VPN])
    assert report.moves[0].why == "importance 0.04, under 0.2"


def test_a_far_better_match_in_the_archive_comes_back_as_a_regret(memory):
    say(memory, 0, *PLOTTER)
    say(memory, 99, *VPN)
    memory.consolidate(policy=HARSH, now=day(100))
    assert PLOTTER[1] not in recalled(memory, "My VPN disconnects")
    assert PLOTTER[1] in recalled(memory, "Plotter slices my drawing", record_use=False)
    assert PLOTTER[1] not in recalled(memory, "Plotter slices my drawing", session_id="day-99")
    assert regrets(memory) == 0
    assert PLOTTER[1] in recalled(memory, "Plotter slices my drawing")
    assert regrets(memory) == 1


def test_a_shared_archive_is_searched_even_when_nothing_is_live(memory):
    say(memory, 0, *PLOTTER)
    memory.consolidate(policy=HARSH, now=day(100))
    say(memory, 0, *VPN, user_id="reader")
    assert PLOTTER[1] in recalled(memory, "Plotter slices my drawing")
    assert PLOTTER[1] in memory.recall("Plotter slices my drawing", user_id="reader", shared=[USER]).text
    assert regrets(memory) == 2


def test_only_a_policy_that_asks_for_it_purges(memory, path):
    say(memory, 0, *PLOTTER)
    say(memory, 99, *VPN)
    memory.consolidate(policy=HARSH, now=day(100))
    purging = Policy(purge_after_days=90)
    assert memory.consolidate(now=day(5000)).purged == memory.consolidate(policy=purging, now=day(189)).purged == 0
    assert memory.consolidate(policy=purging, now=day(190), dry_run=True).purged == 2
    assert len(rows(memory)) == 4
    assert memory.consolidate(policy=purging, now=day(190)).purged == 2
    assert not any(b"plotter" in file.read_bytes() for file in path.parent.glob("memory.db*"))


def test_tickets_rank_the_recent_first_and_a_knowledge_base_the_often_used(path):
    with Memory(path) as memory:
        say(memory, 0, "To reset the router, hold the red button.")
        say(memory, 200, "To reset the router, hold the blue button.")
        for _ in range(15):
            recalled(memory, "router", on=1, session_id="day-0")
    for policy, colour in ((Policy.tickets(), "blue"), (Policy.knowledge_base(), "red")):
        with Memory(path, policy=policy) as memory:
            context = memory.recall("reset the router", user_id=USER, now=day(201), record_use=False, explain=True)
        best = context.hits[0]
        assert colour in best.text
        assert best.score == pytest.approx(sum(best.signals[part] for part in ("relevance", "recency", "frequency")))


def test_recency_does_not_bury_the_one_old_answer(path):
    with Memory(path, policy=Policy.tickets()) as memory:
        say(memory, 0, *PLOTTER)
        for number in range(60):
            say(memory, 300, f"Printer {number} is jammed.", "Open the back tray.", session_id=f"s{number}")
        assert PLOTTER[1] in recalled(memory, "Plotter slices my drawing", on=301, max_tokens=200)
