"""Files are private, and no log line, error or repr holds a message's text or a password."""

import logging
import os
import subprocess
import sys
import traceback

import pytest

from rawrag import Memory, RawRAGError
from tests.store.samples import said

SECRET = "marigold"


def shown(error):
    return "".join(traceback.format_exception(error)) + repr(error)


def test_a_new_store_is_readable_by_its_owner_only(tmp_path):
    path, mask = tmp_path / "new" / "memory.db", os.umask(0)
    try:
        with Memory(path) as memory:
            memory.add([said("hello", id="m"), said("there")], user_id="u")
            memory.forget(user_id="u", message_ids=["m"])
            assert [file.stat().st_mode & 0o777 for file in path.parent.iterdir()] == [0o600] * 3
    finally:
        os.umask(mask)
    assert path.parent.stat().st_mode & 0o777 == 0o700


def test_no_log_line_or_repr_holds_text_or_a_password(store, postgres, caplog):
    for name in ["", "sqlalchemy.engine", "sqlalchemy.pool", "psycopg", *logging.root.manager.loggerDict]:
        caplog.set_level(logging.DEBUG, name)
    with Memory(store) as memory:
        memory.add([said(SECRET, metadata={"k": SECRET})], user_id="u")
        context = memory.recall(SECRET, user_id="u")
        assert SECRET in context.text
        reprs = repr([memory, vars(memory), context, context.hits, memory.history(user_id="u")])
        memory.forget(user_id="u")
    assert caplog.text
    assert SECRET not in caplog.text + reprs and postgres.password not in caplog.text + reprs


def test_a_database_error_quotes_no_row(postgres_url):
    with Memory(postgres_url) as memory:
        with memory.database.write() as connection:
            connection.exec_driver_sql("ALTER TABLE rawrag_messages ADD CHECK (role = 'nobody')")
        with pytest.raises(RawRAGError, match="check constraint") as caught:
            memory.add([said(SECRET, metadata={"k": SECRET})], user_id="u")
    assert SECRET not in shown(caught.value) and SECRET.encode().hex() not in shown(caught.value)


@pytest.mark.parametrize(
    "pattern",
    [
        "postgresql://rawrag:{secret}@127.0.0.1:{port}/postgres",
        "postgresql+asyncpg://rawrag:{secret}@127.0.0.1:{port}/postgres",
        "postgresql://rawrag@127.0.0.1:{port}/postgres?password={secret}",
        "postgresql://rawrag:at@{secret}@127.0.0.1:{port}/postgres",
        "postgresql://rawrag:{secret}/postgres",
        "postgresql:/rawrag:{secret}@127.0.0.1:{port}/postgres",
        "postgre://rawrag:{secret}@127.0.0.1:{port}/postgres",
        "host=127.0.0.1 port={port} user=rawrag password={secret}",
    ],
)
def test_a_wrong_address_shows_no_password(postgres, pattern, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RawRAGError) as caught:
        Memory(pattern.format(secret=SECRET, port=postgres.port))
    assert SECRET not in shown(caught.value)
    assert not list(tmp_path.iterdir())


def test_the_default_path_opens_no_socket_and_imports_no_torch(path):
    with Memory(path) as memory:
        memory.add([said("The model is cached now.")], user_id="u")
    script = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        tried.append(event)
        raise OSError("no network")
tried = []
sys.addaudithook(refuse)
from rawrag import Memory
with Memory(sys.argv[1]) as memory:
    memory.add([{"role": "user", "content": "hello"}], user_id="u")
    assert memory.recall("Is the model cached?", user_id="u").hits
    memory.forget(user_id="u")
print(tried, "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "[] False\n"
