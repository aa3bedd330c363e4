"""What 0.1.0 stored on PostgreSQL opens whole, and a migration is all or nothing."""

import pytest

from rawrag import Memory
from rawrag.errors import StoreError
from rawrag.store import format_2, log, schema
from rawrag.text.digests import digest
from tests.store import test_formats
from tests.store.formats.make import FOLDER
from tests.store.samples import contents, recalled, said

test_every_message_is_there = test_formats.test_every_message_is_there
test_pins_and_the_rest_hold = test_formats.test_pins_the_archive_uses_threads_and_erasures_hold

SHAPE = [
    "SELECT table_name, column_name, data_type, is_nullable, column_default FROM information_schema.columns "
    "WHERE table_schema = 'public' ORDER BY 1, 2",
    "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1",
]


def run(postgres, url, statement):
    return postgres.run(statement, url.rpartition("/")[2])


def shape(postgres, url):
    return [run(postgres, url, query) for query in SHAPE]


@pytest.fixture
def old_url(postgres, postgres_url):
    run(postgres, postgres_url, (FOLDER / "format-1.sql").read_text())
    return postgres_url


@pytest.fixture
def old(old_url):
    with Memory(old_url) as memory:
        yield memory


def test_it_can_be_searched_added_to_and_erased_from(old):
    assert "pve-01" in recalled(old, "pve-01", "bo")
    old.add([said("Now I take my coffee with milk.")], user_id="ada", session_id="spring")
    assert all(word in recalled(old, "How do I take my coffee?", "ada") for word in ("black", "milk"))
    assert old.forget(user_id="ada", message_ids=["plan"]) == 1
    assert "hut" not in "".join(contents(old, "ada"))


def test_every_message_gets_its_digest(old):
    with old.database.read() as connection:
        records = [record for user_id in ("ada", "bo") for record in log.from_place(connection, user_id)]
    assert records and all(record.digest == digest(record.content) for record in records)


def test_its_columns_and_indexes_are_those_of_a_new_store(postgres, old, old_url):
    with postgres.database() as new_url:
        Memory(new_url).close()
        assert shape(postgres, old_url) == shape(postgres, new_url)


def test_a_migration_that_fails_changes_nothing(postgres, old_url, monkeypatch):
    def fail(text):
        raise StoreError("interrupted")

    before = shape(postgres, old_url)
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="interrupted"):
        patch.setattr(format_2, "digest", fail)
        Memory(old_url)
    assert shape(postgres, old_url) == before
    with Memory(old_url) as memory:
        assert memory.users() == ["ada", "bo"]


def test_processes_that_start_together_take_turns(old_url, forked):
    def users():
        with Memory(old_url) as memory:
            return memory.users()

    assert [child.result() for child in [forked(users) for _ in range(3)]] == [["ada", "bo"]] * 3


def test_each_new_table_is_distributed_where_the_old_ones_are(postgres, old_url):
    """Against a stand-in for Citus's catalogue and function, which notes its calls. No shard is made."""
    stand_in = """
        CREATE TABLE pg_dist_partition (logicalrelid regclass, partmethod "char");
        INSERT INTO pg_dist_partition VALUES ('rawrag_users', 'h');
        CREATE TABLE calls (name text, key text, colocated_with text);
        CREATE FUNCTION create_distributed_table(
            table_name regclass, distribution_column text, distribution_type text DEFAULT 'hash',
            colocate_with text DEFAULT 'default'
        ) RETURNS void LANGUAGE sql AS 'INSERT INTO calls VALUES (table_name, distribution_column, colocate_with)'
    """
    before = {table for table, *_ in shape(postgres, old_url)[0]}
    run(postgres, old_url, stand_in)
    Memory(old_url).close()
    new = schema.tables.tables.keys() - before
    assert new and set(run(postgres, old_url, "SELECT * FROM calls")) == {(t, "user_id", "rawrag_users") for t in new}
