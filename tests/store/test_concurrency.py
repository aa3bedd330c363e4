"""Threads, processes and forks."""

import gc
import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rawrag import Memory
from rawrag.index import cache
from tests.store.samples import contents, recalled, said


def test_processes_open_a_new_store_and_write_at_once(store, forked):
    with Memory(":memory:") as warm:
        warm.add([said("hello")], user_id="u")
    together = multiprocessing.get_context("fork").Barrier(6)

    def work(name):
        together.wait()
        for number in range(10):
            with Memory(store) as memory:
                memory.add([said(f"{name}{number}"), said("retried", id="same")], user_id="u")
                assert f"{name}{number}" in recalled(memory, f"{name}{number}", "u")

    for child in [forked(work, name) for name in "abcdef"]:
        child.result()
    with Memory(store) as memory:
        assert sorted(contents(memory, "u")) == [*(f"{name}{n}" for name in "abcdef" for n in range(10)), "retried"]
        assert memory.embed_pending(seconds=0) == 0


def serve_users_from_threads(memory):
    def work(number):
        user = f"u{number % 3}"
        [id] = memory.add([said(f"{user} says word{number}.")], user_id=user, session_id="s")
        context = memory.recall(f"word{number}", user_id=user)
        assert f"word{number}." in context.text and {hit.user_id for hit in context.hits} == {user}
        if number % 4 == 0:
            memory.forget(user_id=user, message_ids=[id])
            assert f"word{number}." not in recalled(memory, f"word{number}", user)

    with ThreadPoolExecutor(24) as threads:
        list(threads.map(work, range(72)))
    assert sum(len(contents(memory, user)) for user in memory.users()) == 54


@pytest.mark.filterwarnings("error::rawrag.errors.RawRAGWarning")
def test_one_memory_serves_many_threads(memory):
    serve_users_from_threads(memory)


def test_a_store_in_memory_serves_many_threads():
    with Memory(":memory:") as memory:
        serve_users_from_threads(memory)


def test_a_warm_memory_works_on_both_sides_of_a_fork(memory, forked):
    memory.add([said("parent")], user_id="u")
    recalled(memory, "parent", "u")

    def work(name):
        memory.add([said(name)], user_id="u")
        assert name in recalled(memory, name, "u")
        memory.close()

    children = [forked(work, name) for name in ("marigold", "foxglove")]
    memory.add([said("parent again")], user_id="u")
    for child in children:
        child.result()
    assert sorted(contents(memory, "u")) == ["foxglove", "marigold", "parent", "parent again"]


def test_a_fork_while_another_thread_is_writing(memory, forked):
    memory.add([said("parent")], user_id="u")
    writing = threading.Event()

    def write_slowly():
        with memory.database.write():
            writing.set()
            time.sleep(0.3)

    threading.Thread(target=write_slowly).start()
    writing.wait()
    forked(lambda: memory.add([said("child")], user_id="u")).result()
    assert contents(memory, "u") == ["parent", "child"]


def test_a_memory_collected_in_the_middle_of_a_write_does_not_deadlock(store, memory, forked):
    memory.add([said("hello")], user_id="u")

    def collect_while_writing():
        dropped = Memory(store)
        recalled(dropped, "hello", "u")  # leaves uses to be written when it closes
        with memory.database.write() as connection:
            connection.exec_driver_sql("UPDATE rawrag_users SET regrets = 0")
            del dropped
            gc.collect()
        return contents(memory, "u")

    assert forked(collect_while_writing).result() == ["hello"]


def test_indexes_stay_within_their_bound(memory, monkeypatch):
    monkeypatch.setenv("RAWRAG_INDEX_MB", "0.05")
    for number in range(20):
        memory.add([said(f"word{number}")], user_id=f"u{number}")
        assert f"word{number}" in recalled(memory, f"word{number}", f"u{number}")
        assert 0 < cache.indexes.nbytes <= 0.05 * 2**20
    assert "word0" in recalled(memory, "word0", "u0")
