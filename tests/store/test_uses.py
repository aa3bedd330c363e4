"""A recall's uses are saved without waiting for anyone."""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rawrag import Memory, Policy
from rawrag.store import users, uses
from rawrag.transfer import export_file, import_file
from tests.store.samples import recalled, said

ARTICLE = "To reset the plotter, hold the green button."


def times_used(memory, user_id):
    with memory.database.read() as connection:
        return [times for times, _ in uses.stored(connection, user_id).values()]


@contextlib.contextmanager
def writing_elsewhere(memory, user_id):
    """Another thread holds the user's lock, as a long erasure does. Gives a pool whose calls can time out."""
    locked, done = threading.Event(), threading.Event()

    def hold():
        with memory.database.write() as connection:
            users.lock(connection, user_id)
            locked.set()
            done.wait()

    with ThreadPoolExecutor() as pool:
        pool.submit(hold)
        try:
            assert locked.wait(30)
            yield pool
        finally:
            done.set()


def test_the_uses_of_a_process_that_only_recalls_count_in_anothers_consolidation(memory, store, forked):
    def consolidate():
        with Memory(store) as nightly:
            return nightly.consolidate(policy=Policy.knowledge_base(min_importance=0.2)).moves

    old = {"role": "assistant", "created_at": "2015-01-01"}
    memory.add([said(ARTICLE, id="used", **old), said("Fax is on floor 2.", id="idle", **old)], user_id="u")
    assert ARTICLE in recalled(memory, "How do I reset the plotter?", "u", exclude=["idle"])
    assert [move.message_ids for move in forked(consolidate).result()] == [["idle"]]


def test_a_recall_waits_for_no_writer_and_its_use_is_saved_afterwards(memory):
    memory.add([said(ARTICLE)], user_id="u")
    with writing_elsewhere(memory, "u") as pool:
        for _ in range(2):
            assert ARTICLE in pool.submit(recalled, memory, "reset the plotter", "u").result(30)
        assert times_used(memory, "u") == []
    deadline = time.monotonic() + 30
    while times_used(memory, "u") != [2] and time.monotonic() < deadline:
        time.sleep(0.02)
    assert times_used(memory, "u") == [2]


def test_closing_saves_what_was_held_up(memory, store):
    memory.add([said(ARTICLE)], user_id="u")
    with Memory(store) as other, writing_elsewhere(memory, "u"):
        recalled(other, "reset the plotter", "u")
    assert times_used(memory, "u") == [1]


def test_on_postgres_one_users_erasure_holds_up_nobody_else(postgres_url):
    with Memory(postgres_url) as memory:
        for user_id in "abc":
            memory.add([said(ARTICLE)], user_id=user_id)
        with writing_elsewhere(memory, "b") as pool:
            pool.submit(recalled, memory, "reset the plotter", "a", shared=["b", "c"]).result(30)
            pool.submit(recalled, memory, "reset the plotter", "b").result(30)
            pool.submit(memory.flush_uses)  # which waits for b
            for user_id in "ac":
                assert pool.submit(memory.add, [said("marigold")], user_id=user_id).result(30)


@pytest.mark.parametrize("now", ["9000-12-31T23:59-12:00", "1000-01-01T00:00+14:00"])
def test_a_moment_at_the_edge_of_the_calendar_leaves_an_export_that_imports(memory, tmp_path, now):
    memory.add([said(ARTICLE), said(ARTICLE)], user_id="u")
    assert ARTICLE in recalled(memory, "reset the plotter", "u", now=now)
    assert memory.consolidate(now=now).archived == 1
    export_file(memory, tmp_path / "export.jsonl")
    with Memory(":memory:") as other:
        import_file(other, tmp_path / "export.jsonl")
        assert other.history(user_id="u") == memory.history(user_id="u")
        assert times_used(other, "u") == times_used(memory, "u") != []
