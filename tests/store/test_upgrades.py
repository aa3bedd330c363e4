"""Migrations, the stored format, and switching the embedder or chunker."""

import dataclasses
import multiprocessing

import pytest

from rawrag import Memory, Passages, Preset, reindex
from rawrag.errors import MismatchError, ModelError, StoreError
from rawrag.store import migrations, settings
from tests.store.samples import Watched, contents, recalled, rows_of, said

LONG = " ".join(f"Sentence {number} is about a marigold." for number in range(12))
FINE = Preset(chunker=dataclasses.replace(Passages(), tokens=16, user_tokens=16))


@pytest.fixture
def filled(store):
    with Memory(store) as memory:
        for user in "abc":
            memory.add([said(LONG), said(f"{user} has a foxglove.", id="f")], user_id=user)
    return store


def format_of(memory):
    with memory.database.read() as connection:
        return settings.get(connection, "format")


def add_a_table(connection):
    connection.exec_driver_sql("CREATE TABLE rawrag_later (number INTEGER)")


def interrupt(*arguments):
    raise KeyboardInterrupt


def test_a_newer_format_is_refused_and_left_alone(filled, monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setitem(migrations.STEPS, 3, add_a_table)
        with Memory(filled) as newer:
            later_release.undo()
            with pytest.raises(StoreError, match=r"format 3.*Upgrade rawrag"):
                Memory(filled)
            assert (format_of(newer), len(contents(newer, "a"))) == ("3", 2)


def test_a_step_that_fails_changes_nothing(filled, monkeypatch):
    def half_done(connection):
        connection.exec_driver_sql("DELETE FROM rawrag_messages")
        connection.exec_driver_sql("DROP TABLE rawrag_later")
        interrupt()

    monkeypatch.setattr(migrations, "STEPS", {3: add_a_table, 4: half_done})
    with pytest.raises(KeyboardInterrupt):
        Memory(filled)
    del migrations.STEPS[4]
    with Memory(filled) as memory, memory.database.read() as connection:
        assert (format_of(memory), len(contents(memory, "a"))) == ("3", 2)
        assert connection.exec_driver_sql("SELECT count(*) FROM rawrag_later").scalar() == 0


def test_each_step_runs_once_when_processes_start_together(filled, forked, monkeypatch):
    def add_a_row(connection):
        connection.exec_driver_sql("INSERT INTO rawrag_later VALUES (1)")

    def start():
        together.wait()
        with Memory(filled) as memory, memory.database.read() as connection:
            return format_of(memory), connection.exec_driver_sql("SELECT count(*) FROM rawrag_later").scalar()

    monkeypatch.setattr(migrations, "STEPS", {3: add_a_table, 4: add_a_row})
    together = multiprocessing.get_context("fork").Barrier(4)
    assert [child.result() for child in [forked(start) for _ in range(4)]] == [("4", 1)] * 4


def test_another_embedder_of_the_same_width_is_refused(filled):
    with pytest.raises(MismatchError, match=r"all-MiniLM-L6-v2.*twin.*rawrag reindex"):
        Memory(filled, embedder=Watched("twin"))


def test_another_chunker_is_refused(filled):
    for preset in ("paper", FINE):
        with pytest.raises(MismatchError, match=r"chunker.*rawrag reindex"):
            Memory(filled, preset=preset)


def test_the_first_to_write_chooses_the_embedder(store):
    with Memory(store) as first, Memory(store, embedder=Watched()) as second:
        first.add([said("hello")], user_id="u")
        for user in "uv":
            with pytest.raises(MismatchError):
                second.add([said("refused")], user_id=user)
        with pytest.raises(MismatchError):
            recalled(second, "hello", "u")
        assert (first.users(), contents(first, "u")) == (["u"], ["hello"])


def test_a_store_made_under_other_defaults_opens_with_its_own(store):
    with Memory(store, preset=FINE) as memory:
        memory.add([said(LONG)], user_id="a")
    with Memory(store) as memory:
        memory.add([said(LONG)], user_id="b")
        assert rows_of(memory, "a") == rows_of(memory, "b")
        assert "marigold" in recalled(memory, "marigold", "a")


@pytest.mark.parametrize("preset", [FINE, "paper"], ids=["fine", "paper"])
def test_reindex_changes_the_chunker(filled, preset):
    steps = []
    assert reindex(filled, preset=preset, progress=lambda *step: steps.append(step)) == 0
    assert ("Cutting", 3, 3) in steps and steps[-1][0] == "Embedding" and steps[-1][1] == steps[-1][2]
    with Memory(filled, preset=preset) as memory:
        assert contents(memory, "a") == [LONG, "a has a foxglove."]
        assert "a has a foxglove" in recalled(memory, "foxglove", "a")
    steps.clear()
    assert reindex(filled, progress=lambda *step: steps.append(step)) == 0 and not steps


@pytest.mark.parametrize("name", ["old", "new"])
def test_an_interrupted_reindex_leaves_a_working_store_and_resumes(store, name):
    with Memory(store, embedder=Watched("old")) as memory:
        for user in "abcde":
            memory.add([said("marigold"), said("foxglove", id="f")], user_id=user)
    narrow = Watched(name, width=64)
    with pytest.raises(KeyboardInterrupt):
        reindex(store, embedder=narrow, progress=interrupt)
    with Memory(store, embedder=narrow) as memory:
        memory.add([said("bluebell")], user_id="b")
        assert memory.forget(user_id="c", message_ids=["f"]) == 1
        assert {hit.text for hit in memory.recall("flower", user_id="c", min_score=0).hits} == {"marigold"}
        assert reindex(store, embedder=narrow) == 0
        assert len(memory.recall("flower", user_id="a", shared=list("bcde"), min_score=0).hits) >= 3
        with memory.database.read() as connection:
            assert connection.exec_driver_sql("SELECT DISTINCT length(vector) FROM rawrag_passages").all() == [(64,)]


def test_a_model_that_changed_its_width_is_refused(store):
    with Memory(store, embedder=Watched()) as memory:
        memory.add([said("marigold")], user_id="u")
    with Memory(store, embedder=Watched(width=64)) as memory, pytest.raises(MismatchError, match=r"384.*64"):
        recalled(memory, "flower", "u")


def test_a_process_with_the_old_embedder_is_told_to_switch(filled):
    with Memory(filled) as old:
        recalled(old, "marigold", "a")
        reindex(filled, embedder=Watched())
        with pytest.raises(MismatchError):
            recalled(old, "marigold", "a")
        with pytest.raises(MismatchError):
            old.add([said("refused")], user_id="a")
        assert old.forget(user_id="a") == 2


def test_a_model_that_does_not_work_changes_nothing(filled):
    broken = Watched()
    broken.embed_query = lambda text: []
    with pytest.raises(ModelError):
        reindex(filled, embedder=broken)
    with Memory(filled) as memory:
        assert memory.embed_pending(seconds=0) == 0


def test_reindex_creates_no_store(store):
    with pytest.raises(StoreError, match="There is no"):
        reindex(store)
