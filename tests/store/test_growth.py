"""A turn reads as many rows in a long history as in a short one. Work is counted, never timed."""

import itertools
import time

import pytest
from sqlalchemy import event

from rawrag import Memory
from tests.store.samples import recalled, said

_ids = itertools.count()


def grow(memory, user_id, messages):
    memory.add([said(f"Note {number}.") for number in range(messages)], user_id=user_id, session_id="old", embed=False)
    with memory.database.write() as connection:  # as if embedded, which would take too long
        connection.exec_driver_sql("UPDATE rawrag_passages SET waiting = NULL")
    memory.add([said("The latest.")], user_id=user_id, session_id="old")
    recalled(memory, "note", user_id, record_use=False)


def take_turns(memory):
    for size, embed in ((2, True), (30, False)):
        batch = [said("hello", id=str(next(_ids))) for _ in range(size)]
        memory.add(batch, user_id="u", session_id=batch[0]["id"], embed=embed)
        memory.embed_pending(user_id="u")
        memory.history(user_id="u", session_id=batch[0]["id"], limit=50)
        recalled(memory, "hello", "u", record_use=False)


def test_on_sqlite(path):
    def steps():
        counter = itertools.count()

        def watch(connection, *_):
            connection.set_progress_handler(lambda: next(counter) < 0, 10)

        event.listen(memory.database.engine, "checkout", watch)
        take_turns(memory)
        event.remove(memory.database.engine, "checkout", watch)
        return next(counter)

    with Memory(path) as memory:
        grow(memory, "u", 10)
        short = steps()
        grow(memory, "u", 5000)
        assert steps() < 1.2 * short


@pytest.mark.parametrize("statistics", ["none", "stale", "fresh"])
def test_on_postgres(postgres, postgres_url, statistics):
    name = postgres_url.rpartition("/")[2]

    def rows_read():
        while postgres.run(f"SELECT FROM pg_stat_activity WHERE datname = '{name}'"):  # each reports as it ends
            time.sleep(0.02)
        scanned = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_user_tables WHERE relname ~ 'ssages$'"
        return postgres.run(scanned, name)[0][0]

    with Memory(postgres_url) as memory:
        for table in ("rawrag_messages", "rawrag_passages"):
            postgres.run(f"ALTER TABLE {table} SET (autovacuum_enabled = off)", name)
        for user in "abc":
            grow(memory, user, 500)
        if statistics == "stale":
            postgres.run("ANALYZE", name)
        grow(memory, "u", 5000)
        if statistics == "fresh":
            postgres.run("ANALYZE", name)
    before = rows_read()
    with Memory(postgres_url) as memory:
        take_turns(memory)
    assert 0 < rows_read() - before < 1000
