import pytest

from rawrag import Memory
from rawrag.errors import InputError, RawRAGWarning
from tests.consolidator.desk import PLOTTER, USER, VPN, day, live, recalled, rows, say


def notes(memory, *texts, agents=("triage", "resolution")):
    for on, text in enumerate(texts):
        say(memory, on, text, role="assistant", agent_id=agents[on % len(agents)])


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_conflict_has_both_agents_and_dates(path, preset):
    with Memory(path, preset=preset) as memory:
        assert memory.conflicts(user_id=USER) == []
        notes(memory, "The refund window is 30 days.", "The refund window is 14 days.", "The lift is stuck.")
        (found,) = memory.conflicts(user_id=USER)
    said = [(message.agent_id, message.created_at) for message in (found.earlier, found.later)]
    assert (said, found.why) == ([("triage", day(0)), ("resolution", day(1))], "the numbers differ")


def test_agreement_other_subjects_and_one_agents_own_change_are_no_conflicts(memory):
    notes(memory, "The trial lasts 21 days.", "the trial lasts 21 days", "Order 17 is paid.", "Order 18 is not paid.")
    notes(memory, "The backup runs at 02:00.", "The backup runs at 04:00.", agents=["triage"])
    say(memory, 0, "The backup runs at 06:00.")
    assert memory.conflicts(user_id=USER) == []


def test_an_llm_confirms_or_rejects_and_the_words_decide_if_it_fails(memory):
    notes(memory, "The refund window is 30 days.", "The refund window is 14 days.")
    assert len(memory.conflicts(user_id=USER, llm=lambda prompt: "**Yes**, they do.")) == 1
    assert memory.conflicts(user_id=USER, llm=lambda prompt: "No.") == []
    with pytest.warns(RawRAGWarning):
        assert len(memory.conflicts(user_id=USER, llm=lambda prompt: 1 / 0)) == 1


def test_agents_that_interleave_keep_their_own_exchanges(memory):
    for on in range(2):
        for role, side in (("user", 0), ("assistant", 1)):
            for agent_id, exchange in (("a", VPN), ("b", PLOTTER if on else VPN)):
                say(memory, on, exchange[side], role=role, agent_id=agent_id)
    assert memory.consolidate().archived == 4


@pytest.mark.parametrize("llm", [None, lambda prompt: "Use TCP mode."])
def test_a_retired_agents_words_stay_away_and_the_others_come_back(store, llm):
    with Memory(store) as memory:
        say(memory, 0, *VPN, agent_id="triage")
        say(memory, 1, *VPN, agent_id="rogue")
        say(memory, 2, *PLOTTER, agent_id="rogue")
        memory.consolidate(llm=llm)
        assert memory.retire_agent("rogue", user_id=USER) == 4
        assert memory.retire_agent("rogue", user_id=USER) == memory.consolidate().archived == 0
        assert live(memory) == [*VPN]
        assert "rogue" not in recalled(memory, PLOTTER[0]) + recalled(memory, "VPN", agent_id="rogue")
        assert memory.restore(user_id=USER, agent_id="rogue") == 4


def test_retiring_can_erase_and_never_without_an_agent(memory):
    notes(memory, *VPN)
    for erase in (False, True):
        with pytest.raises(InputError):
            memory.retire_agent(None, user_id=USER, erase=erase)
    assert memory.retire_agent("triage", user_id=USER, erase=True) == 1
    assert [record.content for record in rows(memory)] == [VPN[1]]
