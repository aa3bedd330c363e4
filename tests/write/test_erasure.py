"""When forget returns, the text is in no result of any process, and on SQLite in no file."""

import contextlib
import random
import sqlite3
import threading
import warnings

import pytest
from sqlalchemy import insert

from rawrag import Memory
from rawrag.errors import RawRAGWarning
from rawrag.index import cache
from rawrag.store import schema, scrubbing, sqlite
from tests.store.samples import Watched, contents, on_disk, recalled, rows_of, said


@pytest.fixture
def filed(path):
    with Memory(path) as memory:
        for user in ("marigold", "foxglove", "bluebell"):
            memory.add([said(f"secret-{user}")], user_id=user)
        yield memory


@pytest.fixture
def vacuums(monkeypatch):
    done, vacuum = [], sqlite.SQLite.vacuum
    monkeypatch.setattr(sqlite.SQLite, "vacuum", lambda self: done.append(vacuum(self)))
    return done


@contextlib.contextmanager
def open_reader(path):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM rawrag_messages").fetchall()
        yield reader


def test_only_the_ids_of_a_forgotten_user_remain(memory):
    memory.add([said("marigold", id="m", metadata={"k": 1})], user_id="u", session_id="s")
    recalled(memory, "marigold", "u")
    memory.flush_uses()
    assert memory.forget(user_id="u") == 1
    assert rows_of(memory, "u") == {"rawrag_users": 1, "rawrag_tombstones": 1, "rawrag_erasures": 1}
    assert (memory.users(), memory.sessions(user_id="u"), recalled(memory, "marigold", "u")) == ([], [], "")


def test_an_erased_id_is_marked_until_it_is_added_on_purpose(memory):
    memory.add([said("one", id="b"), said("two", id="c")], user_id="u", session_id="s")
    memory.forget(user_id="u", message_ids=["b"])
    resent = [said("one", id="b"), said("two", id="c")]
    memory.conversation(user_id="u", session_id="s").record(resent)
    assert contents(memory, "u") == ["two"]
    memory.add([said("three", id="b")], user_id="u")
    assert contents(memory, "u") == ["two", "three"]


def test_a_forgotten_session_takes_its_thread_along(memory):
    for session in ("gone", "kept"):
        memory.add([said("hello")], user_id="u", session_id=session)
        with memory.database.write() as connection:
            connection.execute(insert(schema.threads).values(user_id="u", session_id=session, state="{}"))
    memory.forget(user_id="u", session_id="gone")
    assert rows_of(memory, "u")["rawrag_threads"] == 1


def test_erasing_needs_no_embedder(store):
    embedder = Watched()
    with Memory(store, embedder=embedder) as memory:
        memory.add([said("marigold"), said("foxglove", id="f")], user_id="u")
        embedder.embed_documents = embedder.embed_query = embedder.tokenizer = None
        assert memory.forget(user_id="u", message_ids=["f"]) == 1


def test_another_process_sees_writes_and_erasures_on_its_next_call(memory, forked):
    memory.add([said("marigold", id="m")], user_id="u")
    assert "marigold" in recalled(memory, "flower", "u")
    forked(lambda: memory.add([said("foxglove")], user_id="u")).result()
    assert "foxglove" in recalled(memory, "flower", "u")
    forked(lambda: memory.forget(user_id="u", message_ids=["m"])).result()
    text = recalled(memory, "marigold", "u")
    assert "foxglove" in text and "marigold" not in text


def test_a_user_erased_elsewhere_leaves_this_process_unasked(memory, forked, monkeypatch):
    monkeypatch.setattr(cache, "SWEEP_SECONDS", 0)
    monkeypatch.setattr(cache, "SWEEP_SHARE", float("inf"))
    for user, text in (("gone", "marigold " * 200), ("kept", "hello")):
        memory.add([said(text)], user_id=user)
        recalled(memory, "x", user)
    before = cache.indexes.nbytes
    forked(lambda: memory.forget(user_id="gone")).result()
    recalled(memory, "x", "kept")
    assert cache.indexes.nbytes < before - 1800


def test_interleaved_users_leave_no_word_in_the_files_while_another_process_reads(path, forked):
    chance, users = random.Random(5), [f"u{number}" for number in range(40)]
    gone, done = users[::2], path.with_name("done")

    def read():
        while not done.exists():
            assert len(contents(memory, "u1")) == 12

    with Memory(path) as memory:
        for _ in range(12):
            for user in chance.sample(users, len(users)):
                text = f"text-{user}-end " * chance.choice([1, 5, 40, 600])
                message = said(text, name=f"name-{user}-end", metadata={"k": f"meta-{user}-end"})
                memory.add([message], user_id=user, session_id=f"session-{user}-end", embed=False)
        reader = forked(read)
        for user in gone[:-1]:
            memory.forget(user_id=user, scrub=False)
        memory.forget(user_id=gone[-1])
        data = on_disk(path)
        done.touch()
        reader.result()
        assert [user for user in users if f"-{user}-end".encode() not in data] == gone
        assert all(len(contents(memory, user)) == 12 for user in users[1::2])


def test_replaced_text_goes_with_the_erasure_of_its_message(filed, path):
    filed.add([said("first-draft " * 500, id="m")], user_id="u", embed=False)
    filed.add([said("second", id="m")], user_id="u")
    filed.forget(user_id="u")
    assert b"first-draft" not in on_disk(path)


@pytest.mark.parametrize("chance", ["add", "recall", "open", "scrub"])
def test_a_held_up_scrub_warns_and_is_finished_without_another_vacuum(filed, path, monkeypatch, vacuums, chance):
    monkeypatch.setattr(sqlite, "READER_WAIT_SECONDS", 0.01)
    take = {
        "add": lambda: filed.add([said("hello")], user_id="u"),
        "recall": lambda: recalled(filed, "hello", "foxglove"),
        "open": lambda: Memory(path).close(),
        "scrub": filed.scrub,
    }
    with open_reader(path):
        with pytest.warns(RawRAGWarning, match="open reader"):
            assert filed.forget(user_id="marigold") == 1
        assert not recalled(filed, "secret", "marigold")
        take["add"](), take["open"]()
    take[chance]()
    assert b"secret-marigold" not in on_disk(path)
    assert len(vacuums) == 1


def test_a_scrub_waits_for_a_reader_that_soon_ends(filed, path):
    with open_reader(path) as reader, warnings.catch_warnings(action="error", category=RawRAGWarning):
        threading.Timer(0.6, reader.rollback).start()
        filed.forget(user_id="marigold")
    assert b"secret-marigold" not in on_disk(path)


def test_a_scrub_that_was_put_off_is_left_to_its_caller_for_a_while(filed, path, vacuums, monkeypatch):
    filed.forget(user_id="marigold", scrub=False)
    filed.forget(user_id="foxglove", scrub=False)
    Memory(path).close()
    assert not vacuums
    assert filed.scrub() and filed.scrub()
    assert len(vacuums) == 1 and on_disk(path).count(b"secret-") == 1
    filed.forget(user_id="bluebell", scrub=False)
    monkeypatch.setattr(scrubbing, "GRACE_SECONDS", -1)
    Memory(path).close()
    assert b"secret-" not in on_disk(path)


def test_an_open_leaves_a_running_scrub_alone(filed, path, monkeypatch):
    calls, vacuum = [], sqlite.SQLite.vacuum

    def open_meanwhile(self):
        calls.append(self)
        if len(calls) == 1:
            Memory(path).close()
        vacuum(self)

    monkeypatch.setattr(sqlite.SQLite, "vacuum", open_meanwhile)
    filed.forget(user_id="marigold")
    assert len(calls) == 1


def test_an_erasure_during_a_scrub_gets_its_own(filed, path, monkeypatch):
    vacuum = sqlite.SQLite.vacuum

    def erase_just_after(self):
        vacuum(self)
        filed.forget(user_id="foxglove", scrub=False)

    with monkeypatch.context() as patch:
        patch.setattr(sqlite.SQLite, "vacuum", erase_just_after)
        filed.forget(user_id="marigold")
    with filed.database.read() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM rawrag_settings WHERE name LIKE 'vacuum%'").scalar()


def test_erasures_at_once_each_return_with_clean_files_and_writers_wait(filed, path, forked):
    def churn(name):
        warnings.simplefilter("error", RawRAGWarning)
        for number in range(8):
            word = f"word-{name}-{number}"
            filed.add([said(f"{word} " * 50)], user_id=name, embed=False)
            filed.add([said("kept")], user_id="kept", embed=False)
            filed.forget(user_id=name)
            assert word.encode() not in on_disk(path)

    for child in [forked(churn, name) for name in "abcd"]:
        child.result()
    assert len(contents(filed, "kept")) == 32
