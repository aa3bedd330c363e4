"""A failing disk or server gives a clear error, and leaves the data as it was."""

import contextlib
import os
import resource
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import pytest
from sqlalchemy import event

from rawrag import Memory
from rawrag.errors import StoreError
from rawrag.store import passages
from tests.store.samples import contents, on_disk, recalled, said


@pytest.fixture
def filled(path):
    with Memory(path) as memory:
        notes = [said(f"Note {number} on marigolds. " * 20, name="by-marigold") for number in range(100)]
        memory.add(notes, user_id="u", embed=False)
        memory.add([said("foxglove")], user_id="v", embed=False)
    return path


def query(path, statement):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_an_interrupted_write_leaves_nothing(memory, monkeypatch, error):
    def interrupt(*arguments):
        raise error

    memory.add([said("kept")], user_id="u")
    opened = []
    event.listen(memory.database.engine, "connect", lambda *_: opened.append(True))
    with monkeypatch.context() as patch, pytest.raises(error):
        patch.setattr(passages, "append", interrupt)
        memory.add([said("lost")], user_id="u")
    memory.add([said("later")], user_id="u")
    assert contents(memory, "u") == ["kept", "later"]
    assert not opened


def test_a_full_disk(filled, forked):
    def fill():
        with Memory(filled) as memory:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
            with pytest.raises(StoreError, match="space"):
                memory.add([said("word " * 100_000)], user_id="v", embed=False)
            assert contents(memory, "v") == ["foxglove"]
            with pytest.raises(StoreError, match=r"in no result, but still in the files.*space"):
                memory.forget(user_id="v")
            resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            memory.add([said("room again")], user_id="v", embed=False)
            assert memory.scrub()

    forked(fill).result()
    with Memory(filled) as memory:
        assert (len(contents(memory, "u")), contents(memory, "v")) == (100, ["room again"])
    assert b"foxglove" not in on_disk(filled)
    assert query(filled, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize(("folder_mode", "file_mode"), [(0o555, 0o666), (0o555, 0o444), (0o777, 0o444), (0o777, 0)])
def test_a_store_that_may_not_be_written(filled, forked, folder_mode, file_mode):
    def write():
        if os.geteuid() == 0:  # whom no mode would stop
            os.setuid(65534)
        with pytest.raises(StoreError, match="writable"), Memory(copy) as memory:
            memory.add([said("hello")], user_id="u", embed=False)
        if folder_mode == 0o555:
            with pytest.raises(StoreError, match=r"Permission denied\. Choose another path"):
                Memory(copy.with_name("new.db"))

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copy(filled, folder))
        copy.chmod(file_mode), copy.parent.chmod(folder_mode)
        forked(write).result()
        copy.chmod(0o600)
        assert copy.read_bytes() == filled.read_bytes()


@pytest.mark.parametrize(
    ("damage", "remedy"),
    [
        (lambda data: b"name,age\nAda,36\n", "not a rawrag store"),
        (lambda data: data[: len(data) // 2], "backup"),
        (lambda data: data[:4096] + b"\xa5" * (len(data) - 4096), "backup"),
        (lambda data: data.replace(b"marigolds", b"marig\xff\xffds"), "backup"),
        (lambda data: data.replace(b"by-marigold", b"by-marig\xff\xffd"), "backup"),
    ],
    ids=["text", "cut-short", "overwritten", "bad-text", "bad-name"],
)
def test_a_damaged_file(filled, damage, remedy):
    filled.write_bytes(data := damage(filled.read_bytes()))
    with pytest.raises(StoreError, match=remedy) as caught, Memory(filled) as memory:
        recalled(memory, "marigolds", "u")
    assert "marig" not in repr(caught.value)
    assert on_disk(filled) == data


def test_another_programs_database_is_left_alone(path):
    query(path, "CREATE TABLE invoices (total)")
    data = path.read_bytes()
    with pytest.raises(StoreError, match="another program's database"):
        Memory(path)
    assert on_disk(path) == data


def test_a_folder_is_not_a_store(tmp_path):
    with pytest.raises(StoreError, match="must name a file"):
        Memory(tmp_path)
    (tmp_path / "file").touch()
    for path in (tmp_path / "file" / "memory.db", tmp_path / ("x" * 300)):
        with pytest.raises(StoreError, match="Choose another path"):
            Memory(path)


def test_a_store_made_anew_at_the_same_path_has_nothing_of_the_old(path):
    for word in ("marigold", "foxglove"):
        with Memory(path) as memory:
            memory.add([said(word)], user_id="u")
            assert [hit.text for hit in memory.recall("flower", user_id="u").hits] == [word]
        path.unlink()


def test_a_sqlite_backup_restores_under_a_process_that_knew_later_messages(path, tmp_path):
    with Memory(path) as memory:
        memory.add([said("before")], user_id="u")
        query(path, f"VACUUM INTO '{tmp_path / 'backup'}'")
        memory.add([said("marigold")], user_id="u")
        assert "marigold" in recalled(memory, "flower", "u")
    shutil.copyfile(tmp_path / "backup", path)
    with Memory(path) as memory:
        memory.add([said("foxglove")], user_id="u")  # as many writes as were lost
        assert {hit.text for hit in memory.recall("flower", user_id="u", min_score=0).hits} == {"before", "foxglove"}
    assert query(path, "PRAGMA journal_mode") == [("wal",)]


def test_a_postgres_dump_restores(postgres, postgres_url):
    with Memory(postgres_url) as memory, postgres.database() as empty:
        memory.add([said("marigold\0")], user_id="u")
        dump = subprocess.check_output([postgres.program("pg_dump"), "-Fc", "-t", "rawrag_*", postgres_url])
        subprocess.run([postgres.program("pg_restore"), "--single-transaction", "-d", empty], input=dump, check=True)
        with Memory(empty) as restored:
            assert restored.history(user_id="u") == memory.history(user_id="u")
            assert "marigold" in recalled(restored, "flower", "u")


def test_vectors_that_a_crash_lost_are_made_again(memory):
    memory.add([said("marigold")], user_id="u")
    recalled(memory, "flower", "u")
    with memory.database.write() as connection:
        connection.exec_driver_sql("UPDATE rawrag_passages SET vector = NULL, waiting = 1")
    memory.add([said("foxglove")], user_id="u")
    assert {hit.text for hit in memory.recall("flower", user_id="u").hits} == {"marigold", "foxglove"}


def test_postgres_may_crash_and_come_back(postgres, postgres_url):
    with Memory(postgres_url) as memory:
        memory.add([said("marigold")], user_id="u")
        postgres.stop()
        try:
            with pytest.raises(StoreError, match="Check the server") as caught:
                memory.add([said("refused")], user_id="u")
            assert postgres.password not in str(caught.value)
        finally:
            postgres.start()
        memory.add([said("foxglove")], user_id="u")
        postgres.stop(), postgres.start()  # with a connection in the pool, this time
        assert {hit.text for hit in memory.recall("flower", user_id="u", min_score=0).hits} == {"marigold", "foxglove"}


def test_a_connection_lost_in_the_middle_of_a_write_leaves_nothing(postgres, postgres_url, monkeypatch):
    append = passages.append

    def cut_off(connection, rows):
        postgres.run(f"SELECT pg_terminate_backend({connection.connection.driver_connection.info.backend_pid}, 9000)")
        append(connection, rows)

    with Memory(postgres_url) as memory:
        with monkeypatch.context() as patch, pytest.raises(StoreError, match="Check the server"):
            patch.setattr(passages, "append", cut_off)
            memory.add([said("lost")], user_id="u")
        memory.add([said("kept")], user_id="u")
        assert contents(memory, "u") == ["kept"]


def test_pgbouncer_in_transaction_mode(pgbouncer, postgres_url, forked):
    url = pgbouncer.url(postgres_url.rpartition("/")[2])

    def work(user):
        with Memory(url) as memory:
            for number in range(12):  # more often than psycopg waits before it prepares a statement
                memory.add([said(f"word{number}", id=str(number))], user_id=user)
                assert f"word{number}" in recalled(memory, f"word{number}", user)
            assert memory.forget(user_id=user, message_ids=["0"]) == 1

    for child in [forked(work, user) for user in "abcd"]:
        child.result()
    with Memory(url) as memory:
        assert [len(contents(memory, user)) for user in memory.users()] == [11] * 4
