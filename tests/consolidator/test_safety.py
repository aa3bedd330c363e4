import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from blockbuster import blockbuster_ctx

from rawrag import Golden, Memory, Policy
from rawrag.errors import InputError, RawRAGWarning
from rawrag.store import archive
from tests.consolidator.desk import NEW_VPN, PLOTTER, USER, VPN, day, live, recalled, rows, say

HARSH = Policy.tickets(min_importance=0.3)


def test_a_pin_protects_its_exchange_and_brings_it_back(memory):
    ids = [say(memory, on, *VPN) for on in range(2)]
    assert memory.pin(user_id=USER, message_ids=[ids[0][1], "unknown"]) == 1
    memory.consolidate(policy=HARSH, now=day(500))
    assert [record.id for record in rows(memory) if record.archived_at is None] == ids[0]
    memory.pin(user_id=USER, message_ids=ids[1])
    assert len(live(memory)) == 4
    memory.unpin(user_id=USER, message_ids=ids[0])
    assert memory.consolidate().archived == 2


def test_an_always_pin_is_in_every_context_once(memory):
    allergy = say(memory, 0, "I am allergic to sesame.")
    for number in range(30):
        say(memory, 1, f"Printer {number} is jammed.")
    assert "sesame" not in recalled(memory, "printer", max_tokens=70)
    memory.pin(user_id=USER, message_ids=allergy, always=True)
    assert [recalled(memory, query, max_tokens=70).count("sesame") for query in ("printer", "sesame", "")] == [1] * 3


def test_restore_takes_the_filters_of_forget(store):
    with Memory(store) as memory:
        for on in range(4):
            say(memory, on, *VPN)
        before = rows(memory)
        memory.consolidate()
        assert memory.restore(user_id=USER, message_ids=[]) == memory.restore(user_id="nobody") == 0
        assert memory.restore(user_id=USER, session_id="day-0") == 2
        assert memory.restore(user_id=USER) == 4
        assert rows(memory) == before
        with pytest.raises(InputError):
            memory.pin(user_id=USER, message_ids=None)


def test_a_failing_golden_set_changes_nothing_for_anyone(memory):
    rare = say(memory, 0, *PLOTTER)
    say(memory, 499, *VPN)
    say(memory, 0, *VPN, user_id="another")
    failing = [
        Golden(user_id=USER, message_id=rare[1]),
        Golden(user_id=USER, query="Plotter slices my drawing", finds="roll length"),
        {"user_id": USER, "query": "Plotter slices my drawing", "message_id": rare[1]},
        Golden(user_id="misspelt", message_id=rare[1]),
    ]
    with pytest.warns(RawRAGWarning, match="Nothing was changed"):
        report = memory.consolidate(policy=HARSH, now=day(500), golden=failing)
    assert (len(report.failures), report.archived) == (4, 0)
    assert len(live(memory) + live(memory, "another")) == 6
    memory.pin(user_id=USER, message_ids=rare)
    assert memory.consolidate(policy=HARSH, now=day(500), golden=failing[:3]).archived == 2


def test_a_golden_query_sees_the_summaries_to_come_and_records_no_use(memory):
    say(memory, 0, *VPN)
    say(memory, 1, *VPN)
    golden = [Golden(user_id=USER, query="VPN drops", finds="tcp  MODE")]
    with pytest.warns(RawRAGWarning):
        assert memory.consolidate(llm=lambda prompt: "The VPN drops; it was fixed.", golden=golden).failures
    assert memory.consolidate(llm=lambda prompt: "The VPN drops; use TCP mode.", golden=golden).summaries == 1
    assert memory.consolidate(policy=Policy.tickets(min_importance=0.4), now=day(90)).reasons == {"stale": 1}


@pytest.mark.parametrize("wrong", ["id", [{"query": "q"}], [{"user_id": USER, "query": "q"}], [{"user_id": USER}], [1]])
def test_a_malformed_golden_set_is_refused(memory, wrong):
    with pytest.raises(InputError, match="golden"):
        memory.consolidate(golden=wrong)


@pytest.mark.parametrize("seed", range(8))
def test_whatever_happens_a_second_run_changes_nothing_and_restore_undoes_all(memory, seed):
    rng, kept = random.Random(seed), {}
    for on in range(0, 120, 4):
        exchange = rng.choice(
            [VPN if on < 60 else NEW_VPN] * 3 + [PLOTTER, VPN[:1], ("The lift is stuck.", "Call 12.")]
        )
        kept |= zip(say(memory, on, *exchange, agent_id=rng.choice("abc")), exchange, strict=True)
        chosen = {"user_id": USER, "message_ids": [rng.choice(list(kept))]}
        match rng.randrange(12):
            case 0:
                memory.forget(**chosen, scrub=False)
                gone = kept.pop(chosen["message_ids"][0])
                twins = kept.keys() - {record.id for record in rows(memory)}
                assert all(kept.pop(id) == gone for id in twins)
            case 1:
                rng.choice([memory.pin, memory.restore])(**chosen)
            case 2:
                memory.retire_agent("c", user_id=USER)
            case number if number < 8:
                run = {
                    "policy": rng.choice([Policy(), Policy.tickets(), HARSH]),
                    "llm": rng.choice([None, lambda prompt: "A summary."]),
                    "now": day(on),
                }
                memory.consolidate(**run)
                once = rows(memory)
                assert memory.consolidate(**run).moves == []
                assert rows(memory) == once
        by_place = {record.place: record for record in rows(memory)}
        for record in by_place.values():
            assert not record.folded_into or abs(record.folded_into) in by_place
            assert record.folded_into is None or record.archived_at is not None
            assert not archive.is_summary(record) or record.place in {r.folded_into for r in by_place.values()}
    memory.restore(user_id=USER)
    assert live(memory) == [record.content for record in rows(memory)] == list(kept.values())


def test_two_runs_and_a_writer_at_once_lose_nothing(store):
    def run(llm):
        with Memory(store) as own:
            return sum(own.consolidate(llm=llm).archived for _ in range(6))

    with Memory(store) as memory, ThreadPoolExecutor() as threads:
        ids = say(memory, 0, *VPN)
        runs = [threads.submit(run, llm) for llm in (None, lambda prompt: "Use TCP mode.")]
        for on in range(1, 20):
            ids += say(memory, on, *VPN)
        reported = sum(each.result() for each in runs)
        assert [record.id for record in rows(memory) if record.role != "summary"] == ids
        assert memory.restore(user_id=USER) == reported
        assert live(memory) == [*VPN] * 20


def test_a_kill_in_the_middle_of_the_commit_changes_nothing(memory, path):
    for on in range(3):
        say(memory, on, *VPN)
    before = rows(memory)
    script = (
        "import os, sys, rawrag, rawrag.store.users as users\n"
        "users.renew_epoch = lambda *_: os.kill(os.getpid(), 9)\n"
        "rawrag.Memory(sys.argv[1]).consolidate(llm=lambda prompt: 'A summary.')"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert rows(memory) == before
    assert memory.consolidate().archived == 4


async def test_aconsolidate_leaves_the_event_loop_free(memory):
    say(memory, 0, *VPN)
    say(memory, 1, *VPN)
    with blockbuster_ctx():
        assert (await memory.aconsolidate()).archived == 2
