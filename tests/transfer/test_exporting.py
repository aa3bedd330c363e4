import io
import json
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from rawrag import Memory
from rawrag.errors import InputError
from rawrag.store import archive, log, schema, threads, users
from rawrag.transfer import export_file, export_lines, import_file
from tests.transfer.exports import said


def copy(source, target, **options):
    return import_file(target, io.BytesIO("".join(export_lines(source)).encode()), embed=False, **options)


def rows(memory, table):
    with memory.database.read() as connection:
        return sorted(
            map(tuple, connection.execute(select(*(column for column in table.c if column.name != "sequence"))))
        )


@pytest.fixture
def full(memory):
    """A store with some of everything, and no gap in its places."""
    names = ["plain", "pinned", "always", "source", "other source", "outdated", "stale", "retired", "summary", "gone"]
    messages = [{"role": "summary" if name == "summary" else "user", "content": name, "id": name} for name in names]
    messages[0] |= {"name": "Ada", "created_at": "2026-03-01T00:30:00.000001+09:00", "metadata": {"a": [1, None]}}
    memory.add(messages, user_id="u", session_id="s", agent_id="triage", embed=False)
    memory.add(said("", "\0\ud800\x9b\u2028 é"), user_id="v", embed=False)
    memory.forget(user_id="u", message_ids=["gone"])
    memory.pin(user_id="u", message_ids=["pinned"])
    memory.pin(user_id="u", message_ids=["always"], always=True)
    with memory.database.write() as connection:
        for place, link in {4: 9, 5: 9, 6: archive.superseded_by(1), 7: None, 8: archive.RETIRED}.items():
            log.change(connection, "u", [place], archived_at=1_700_000_000_000_001, folded_into=link)
        users.change(connection, "u", regrets=3)
        threads.set_mark(memory.database, connection, "u", "s", threads.Mark(3, (2, 1)))
        connection.execute(schema.uses.insert(), {"user_id": "u", "place": 2, "times": 5, "last_used_at": 10**15})
    return memory


@pytest.fixture
def target(tmp_path):
    with Memory(tmp_path / "target.db") as memory:
        yield memory


@pytest.mark.parametrize("batch", [1, 1000])
def test_nothing_is_lost_on_the_way_through_either_store(full, store, tmp_path, monkeypatch, batch):
    monkeypatch.setattr("rawrag.transfer.importing.BATCH_ENTRIES", batch)
    with Memory(store if "://" in store else tmp_path / "target.db") as target:
        copy(full, target)
        for table in (schema.messages, schema.tombstones, schema.uses, schema.threads):
            assert rows(target, table) == rows(full, table)
        assert copy(full, target).stored == 0
        assert list(export_lines(target)) == list(export_lines(full))


def test_links_follow_their_messages_into_a_store_that_has_others(full, target):
    target.add(said("here", "before"), user_id="u", embed=False)
    copy(full, target)
    assert list(export_lines(target))[3:] == list(export_lines(full))[1:]
    target.forget(user_id="u", message_ids=["source"])
    assert "summary" not in [message.id for message in target.history(user_id="u")]


def test_an_interrupted_import_still_links(full, target, monkeypatch):
    monkeypatch.setattr("rawrag.transfer.importing.BATCH_ENTRIES", 5)
    with pytest.raises(ZeroDivisionError):
        copy(full, target, progress=lambda step, done, total: step == "Storing" and 1 / 0)
    copy(full, target)
    assert list(export_lines(target)) == list(export_lines(full))


def test_no_summary_of_forgotten_text_arrives(full, target):
    target.add([{"role": "user", "content": "source", "id": "source"}], user_id="u", session_id="s", embed=False)
    target.forget(user_id="u")
    assert copy(full, target).forgotten == 2
    exported = {line.get("id"): line for line in map(json.loads, export_lines(target, user_id="u"))}
    assert "summary" not in exported
    assert "archived_at" not in exported["other source"]


def test_erased_ids_travel_and_erase_nothing(full, target):
    target.add([{"role": "user", "content": "kept", "id": "gone"}], user_id="u", session_id="s", embed=False)
    assert copy(full, target).left_out.total() == 1
    assert "kept" in [message.content for message in target.history(user_id="u")]
    full.forget(user_id="v")
    _, *marks, _ = map(json.loads, export_lines(full, user_id="v"))
    assert [set(mark) - {"follows"} for mark in marks] == [{"user_id", "erased", "kind", "former"}] * 2


def test_lines_are_readable_and_inert(full):
    line = list(export_lines(full, user_id="v"))[2]
    assert "é" in line
    assert line[:-1].isprintable()


def test_a_file_is_private_and_never_overwritten(full, path, tmp_path):
    export_file(full, file := tmp_path / "out.jsonl")
    assert (file.read_text("utf-8"), stat.S_IMODE(file.stat().st_mode)) == ("".join(export_lines(full)), 0o600)
    with pytest.raises(InputError, match="exists"):
        export_file(full, path)
    assert full.users() == ["u", "v"]


names = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=5).filter(str.strip)
messages = st.fixed_dictionaries(
    {"role": names, "content": st.text(max_size=30)},
    optional={
        **dict.fromkeys(["name", "session_id", "agent_id"], names),
        "metadata": st.dictionaries(st.text(max_size=3), st.integers() | st.text(max_size=3), max_size=2),
        "created_at": st.datetimes(timezones=st.timezones()).filter(lambda date: 1001 < date.year < 8999),
    },
)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(messages, max_size=6))
def test_any_history_comes_back(batch):
    with Memory(":memory:") as source, Memory(":memory:") as target:
        source.add(batch, user_id="u", embed=False)
        copy(source, target)
        assert rows(target, schema.messages) == rows(source, schema.messages)
