import random
from datetime import timedelta

import pytest

from benchmarks.support_desk_tickets import DAYS, START, Desk
from rawrag import Memory, Policy
from tests.consolidator.desk import NEW_VPN, USER, VPN, day, live, recalled, regrets, say

PARTS = ("cable", "driver", "firmware", "adapter")


@pytest.fixture
def memory(path):
    with Memory(path, policy=Policy.tickets()) as memory:
        yield memory


def tickets(memory, first_day, *exchanges):
    return [say(memory, on, f"Ticket #{4700 + on}: {q}", a) for on, (q, a) in enumerate(exchanges, first_day)]


def test_ticket_numbers_are_looked_past_and_stay_findable(memory):
    tickets(memory, 0, *[VPN] * 4)
    assert memory.consolidate(policy=Policy()).archived == 0
    assert memory.consolidate().archived == 6
    assert "4701" not in recalled(memory, "My VPN drops")
    text = recalled(memory, "What happened with ticket 4701?", max_tokens=80)
    assert "Ticket #4701" in text and VPN[1] in text
    assert regrets(memory) == 0


@pytest.mark.parametrize(("old", "new"), [(1, 1), (1, 4), (4, 1), (20, 3)])
def test_a_later_fix_supersedes_the_one_before(memory, old, new):
    tickets(memory, 0, *[VPN] * old, *[NEW_VPN] * new)
    assert memory.consolidate().reasons["superseded"] == 2 * old
    text = recalled(memory, VPN[0])
    assert NEW_VPN[1] in text and VPN[1] not in text
    assert "2026-01-01" not in text  # the new fix doesn't claim the old one's dates


@pytest.mark.parametrize(
    "fixes",
    [
        ("Set the timeout to 30 seconds.", "Set the timeout to 90 seconds.", "Set the timeout to 45 seconds."),
        ("Enable split tunnelling.", "Disable split tunnelling."),
        ("Use split tunnelling.", "Do not use split tunnelling."),
    ],
)
def test_the_smallest_changes_count(memory, fixes):
    tickets(memory, 0, *[(VPN[0], fix) for fix in fixes])
    memory.consolidate()
    assert live(memory)[1:] == [fixes[-1]]


def test_the_default_policy_supersedes_nothing(memory):
    say(memory, 0, *VPN)
    say(memory, 1, *NEW_VPN)
    assert memory.consolidate(policy=Policy()).archived == 0


def test_a_rare_fix_for_a_common_problem_neither_goes_nor_supersedes(memory):
    rare, last = (VPN[0], "Replace the corrupt certificate."), (VPN[0], "Unplug the baby monitor.")
    tickets(memory, 0, *[VPN] * 12, rare, *[VPN] * 12, *[NEW_VPN] * 12, last)
    memory.consolidate()
    assert live(memory)[1::2] == [rare[1], NEW_VPN[1], last[1]]


def test_a_like_problem_is_not_the_same_problem(memory):
    frame = "The {} portal shows a timeout error whenever I open the monthly overview."
    tickets(memory, 0, *[(frame.format("payroll"), "Clear the cookies.")] * 4)
    tickets(memory, 10, *[(frame.format("expenses"), "Bypass the proxy.")] * 4)
    assert "superseded" not in memory.consolidate().reasons


def test_tickets_written_to_a_form_are_told_apart(memory):
    rng = random.Random(0)
    faults = ["won't turn on", "keeps disconnecting", "is very slow"]
    problems = [f"The {thing} {fault}." for thing in ("printer", "router", "laptop", "dock") for fault in faults]
    fixes = [f"Please {verb} the {part}." for verb in ("reset", "replace", "update", "clean") for part in PARTS]
    rng.shuffle(fixes)
    before = dict(zip(problems, fixes, strict=False))
    after = before | dict(zip(problems[::3], fixes[len(problems) :], strict=False))
    said = [(problem, era[problem]) for era in (before, after) for problem in rng.choices(problems, k=100)]
    said.insert(40, rare := ("The intercom won't turn on.", before[problems[0]]))
    tickets(memory, 0, *said)
    memory.consolidate()
    texts = live(memory)
    kept = {(problem.partition(": ")[2], fix) for problem, fix in zip(texts[::2], texts[1::2], strict=True)}
    assert kept == {*after.items(), rare}


def test_a_ticket_comes_whole_and_a_common_fix_leaves_room_for_a_rare_one(memory):
    rare = ("Photos appear rotated sideways.", "Strip the orientation tag.")
    tickets(memory, 0, rare, *[("My pictures are fuzzy.", "Upload larger originals.")] * 60)
    text = recalled(memory, "Pictures are turned on their side", on=61, max_tokens=400)
    assert all(side in text for side in rare)


def test_a_ticket_may_be_one_message_or_two_agents_notes(memory):
    for on, (problem, fix) in enumerate([VPN, VPN, NEW_VPN, NEW_VPN]):
        say(memory, on, f"[HD-{500 + on}] {problem} Resolution: {fix}", role="assistant")
        say(memory, on, problem, role="assistant", agent_id="triage", user_id="notes")
        say(memory, on, f"Fix: {fix}", role="assistant", agent_id="resolution", user_id="notes")
    memory.consolidate()
    assert live(memory) == [f"[HD-503] {NEW_VPN[0]} Resolution: {NEW_VPN[1]}"]
    assert live(memory, "notes") == [NEW_VPN[0], f"Fix: {NEW_VPN[1]}"]


def test_forgetting_the_later_fix_brings_the_earlier_back(memory):
    tickets(memory, 0, VPN, NEW_VPN)
    memory.consolidate()
    memory.forget(user_id=USER, session_id="day-1")
    assert live(memory)[1:] == [VPN[1]]


def test_a_summary_of_an_outdated_fix_is_superseded_too(memory):
    tickets(memory, 0, VPN, VPN)
    memory.consolidate(llm=lambda prompt: "VPN drops are mended by TCP mode.")
    tickets(memory, 5, NEW_VPN)
    memory.consolidate()
    assert live(memory)[1:] == [NEW_VPN[1]]


def test_a_desk_consolidated_as_it_goes_keeps_every_current_and_rare_fix(memory):
    desk = Desk("office", 500, seed=7)
    for first in range(0, 500, 100):
        memory.add([m for ticket in desk.tickets[first : first + 100] for m in ticket.messages()], user_id=USER)
        memory.consolidate(now=day(first))
        assert memory.consolidate(now=day(first)).moves == []
    kept = set(live(memory))
    current = [ticket for ticket in desk.tickets if ticket.version == desk.version(ticket.query, DAYS)]
    outdated = [ticket for ticket in desk.tickets if ticket not in current]
    assert {t.query for t in current if t.problem in kept} == {t.query for t in current} >= set(desk.rare)
    assert sum(ticket.problem in kept for ticket in outdated) < len(outdated) / 2
    assert memory.consolidate(now=START + timedelta(DAYS)).archived == 0
