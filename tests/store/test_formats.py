"""What a user stored opens, whole, in every later release."""

import shutil

import pytest
from sqlalchemy import inspect

from rawrag import Memory, reindex
from rawrag.store import log, migrations, passages, threads, tombstones
from rawrag.text import keywords
from rawrag.write.cutting import chunk_input
from tests.store.formats.make import FOLDER, SAID, SUMMARY
from tests.store.samples import on_disk, recalled, rows_of, said


@pytest.fixture(params=range(1, migrations.current_format() + 1))
def old(request, path):
    shutil.copyfile(FOLDER / f"format-{request.param}.sqlite", path)
    with Memory(path) as memory:
        yield memory


def test_every_message_is_there(old):
    found = {message.id: message for user_id in old.users() for message in old.history(user_id=user_id)}
    for owners, rows in SAID.items():
        for id, role, date, text, rest in (row for row in rows if row[0] != "erased"):
            message = found.pop(id)
            assert (message.user_id, message.session_id, message.agent_id) == owners
            assert (message.role, message.created_at.isoformat(), message.content) == (role, date, text)
            assert (message.name, message.metadata) == (rest.get("name"), rest.get("metadata", {}))
    assert [(message.role, message.content) for message in found.values()] == [("summary", SUMMARY)]


def test_pins_the_archive_uses_threads_and_erasures_hold(old):
    assert rows_of(old, "ada")["rawrag_uses"]
    text = recalled(old, "Which inn is booked for the walk?", "ada")
    assert SUMMARY in text and "Heron" not in text and "hut number" not in text
    assert "Heron" in recalled(old, "Which inn is booked?", "ada", include_archived=True)
    assert "花生" in recalled(old, "", "ada")
    with old.database.read() as connection:
        marks = tombstones.format_1_ids(connection, "ada") + [each.id for each in tombstones.every(connection, "ada")]
        assert marks == ["erased"]
        assert threads.mark(connection, "ada", "spring") == threads.Mark(2, (1,))


def test_it_can_be_searched_added_to_and_erased_from(old, path):
    assert "pve-01" in recalled(old, "pve-01", "bo")
    assert old.embed_pending() == 0
    old.add([said("Now I take it with milk.")], user_id="ada", session_id="spring")
    text = recalled(old, "How do I like my espresso?", "ada")
    assert text.index("black") < text.index("milk")
    assert old.forget(user_id="ada", message_ids=["plan"]) == 1
    assert b"hut" not in on_disk(path)


def test_a_reindex_tags_every_passage(old, path):
    assert reindex(path) == 0
    with old.database.read() as connection:
        tags = [row[-1] for user_id in old.users() for row in passages.changed(connection, user_id, 0)]
    assert any(tags) and None not in tags


def test_its_terms_are_those_that_a_query_gets_today(old):
    """If this fails, the terms have changed. That takes a migration which marks every user as stale."""
    recalled(old, "coffee", "ada")
    with old.database.read() as connection:
        texts = {record.place: chunk_input(record).text for record in log.from_place(connection, "ada")}
        rows = passages.changed(connection, "ada", 0)
    assert rows and all(terms == keywords.terms(texts[at][start:stop]) for at, start, stop, _, terms, *_ in rows)


def test_its_tables_are_those_of_a_new_store(old):
    """If this fails, the schema has changed without a migration."""

    def shape(memory):
        with memory.database.read() as connection:
            tables = inspect(connection)
            return {
                table: (
                    {(column["name"], str(column["type"])) for column in tables.get_columns(table)},
                    {(index["name"], *index["column_names"]) for index in tables.get_indexes(table)},
                )
                for table in tables.get_table_names()
            }

    with Memory(":memory:") as new:
        assert shape(old) == shape(new)
