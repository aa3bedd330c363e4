"""SIGKILL at random moments: what was acknowledged holds, and nothing is half done."""

import itertools
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from rawrag import Memory, reindex
from rawrag.store import sqlite
from tests.store.samples import Watched, contents, on_disk, recalled, rows_of, said


@pytest.fixture
def acknowledged(tmp_path):
    """A file to which children append a line once a call has returned."""
    path = tmp_path / "acknowledged"
    path.touch()
    return path


def note(path, line):
    with path.open("a") as file:
        file.write(f"{line}\n")


def kill_at_random(children, acknowledged, chance):
    """Once they are under way, however busy the machine is."""
    size, deadline = acknowledged.stat().st_size, time.monotonic() + 60
    while acknowledged.stat().st_size == size and time.monotonic() < deadline:
        time.sleep(0.002)
    for child in children:
        time.sleep(chance.uniform(0, 0.04))
        assert child.kill() is None


def turn(key):
    return [said(f"{key} part {part}. " * (1 + 20 * part), id=f"{key}/{part}") for part in range(3)]


def whole_turns(memory):
    """The keys of the stored turns, each of which must be there once and whole."""
    stored = [message for user in memory.users() for message in memory.history(user_id=user)]
    keys = Counter(message.id.partition("/")[0] for message in stored)
    assert {message.id: message.content for message in stored} == {
        part["id"]: part["content"] for key in keys for part in turn(key)
    }
    assert set(keys.values()) <= {3}
    return set(keys)


def test_four_writers_are_killed_again_and_again(store, forked, acknowledged):
    def write(name):
        with Memory(store) as memory:
            for number in itertools.count():
                key = f"{name}n{number}"
                memory.add(turn(key), user_id=f"u{number % 2}", session_id=key, embed=number % 4 == 3)
                note(acknowledged, key)

    with Memory(":memory:") as warm:
        warm.add([said("hello")], user_id="u")
    chance = random.Random(1)
    for life in range(8):
        kill_at_random([forked(write, f"w{life}x{writer}") for writer in range(4)], acknowledged, chance)
    with Memory(store) as memory:
        keys = acknowledged.read_text().split()
        assert len(keys) >= 8 and whole_turns(memory) >= set(keys)
        for key in chance.sample(keys, 8):
            assert key in recalled(memory, key, f"u{int(key.partition('n')[2]) % 2}", session_id=key)


def test_kills_during_erasures(store, forked, acknowledged):
    keys = [f"k{number}z" for number in range(150)]
    with Memory(store) as memory:
        for key in keys:
            memory.add(turn(key), user_id="u", session_id=key, embed=False)

    def erase():
        with Memory(store) as memory:
            for key in memory.sessions(user_id="u")[:12]:
                memory.forget(user_id="u", session_id=key)
                note(acknowledged, key)

    chance = random.Random(2)
    for _ in range(10):
        kill_at_random([forked(erase)], acknowledged, chance)
    with Memory(store) as memory:
        left, erased = whole_turns(memory), set(acknowledged.read_text().split())
        assert erased and not left & erased and left >= set(keys[120:])
        data = b"" if "://" in store else on_disk(Path(store))
        assert not [key for key in set(keys) - left if f"{key} part".encode() in data]


@pytest.mark.parametrize("step", ["vacuum", "empty_log"])
def test_the_next_open_finishes_a_scrub_whose_process_died(path, forked, step):
    def die_scrubbing():
        setattr(sqlite.SQLite, step, lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL))
        Memory(path).forget(user_id="u")

    with Memory(path) as memory:
        memory.add([said("marigold")], user_id="u")
    with pytest.raises(EOFError):
        forked(die_scrubbing).result()
    assert b"marigold" in on_disk(path)
    with Memory(path):
        assert b"marigold" not in on_disk(path)


def test_kills_during_a_reindex(store, forked, acknowledged):
    users = [f"u{number}" for number in range(30)]
    with Memory(store) as memory:
        for user in users:
            memory.add([said(f"The word of {user} is marigold.")], user_id=user)

    def switch(embedder):
        reindex(store, embedder=embedder, progress=lambda *step: note(acknowledged, step))

    chance = random.Random(3)
    for life in range(6):
        embedder = Watched(f"model {life}", width=64 + life)
        kill_at_random([forked(switch, embedder)], acknowledged, chance)
        with Memory(store, embedder=embedder) as memory:
            assert all(f"of {user} is" in recalled(memory, "marigold", user) for user in chance.sample(users, 3))
    assert reindex(store, embedder=embedder) == 0
    with Memory(store, embedder=embedder) as memory:
        assert all(len(contents(memory, user)) == rows_of(memory, user)["rawrag_passages"] == 1 for user in users)


def test_a_kill_during_the_first_build_of_a_models_graph(path, tmp_path):
    script = f"import rawrag; rawrag.Memory({str(path)!r}).add([dict(role='user', content='hello')], user_id='u')"
    command, cache = [sys.executable, "-c", script], tmp_path / "cache"
    variables = os.environ | {"RAWRAG_CACHE": str(cache)}
    with subprocess.Popen(command, env=variables) as first:
        while first.poll() is None and not any(cache.glob("*/*")):
            time.sleep(0.001)
        first.kill()
    assert first.returncode == -signal.SIGKILL
    with Memory(path) as memory:
        before = contents(memory, "u")
        subprocess.run(command, env=variables, check=True)
        assert (contents(memory, "u"), memory.embed_pending(seconds=0)) == ([*before, "hello"], 0)
