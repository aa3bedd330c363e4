"""A SQLite store's files go, or its container has little room."""

import os
import shutil
import subprocess
import sys

import pytest

from rawrag import Memory
from rawrag.errors import StoreError
from rawrag.store import passages
from tests.store.samples import contents, said


def delete_the_file(path):
    path.unlink()


def delete_the_folder(path):
    shutil.rmtree(path.parent)


def delete_the_log(path):
    os.unlink(f"{path}-wal")


def put_another_in_its_place(path):
    Memory(other := path.with_name("other.db")).close()
    other.replace(path)


@pytest.mark.parametrize("change", [delete_the_file, delete_the_folder, delete_the_log, put_another_in_its_place])
def test_no_call_reports_success_once_the_files_are_gone(tmp_path, change):
    with Memory(path := tmp_path / "data" / "memory.db") as memory:
        memory.add([said("marigold")], user_id="u")
        change(path)
        for call in (
            lambda: memory.add([said("foxglove")], user_id="u"),
            lambda: memory.forget(user_id="u"),
            lambda: memory.recall("marigold", user_id="u"),
            lambda: memory.history(user_id="u"),
        ):
            with pytest.raises(StoreError, match="deleted or replaced"):
                call()


def test_nor_does_a_write_during_which_they_go(path, monkeypatch):
    monkeypatch.setattr(passages, "append", lambda *arguments: path.unlink())
    with Memory(path) as memory, pytest.raises(StoreError, match="deleted or replaced"):
        memory.add([said("marigold")], user_id="u")


def test_a_new_memory_opens_the_new_file_and_the_old_one_leaves_it_alone(path):
    with Memory(path) as old:
        old.add([said("marigold")], user_id="u")
        for file in path.parent.glob(f"{path.name}*"):
            file.unlink()
        new = Memory(path)
        new.add([said("foxglove")], user_id="u")
    with new:
        new.add([said("heather")], user_id="u")
    with Memory(path) as again:
        assert contents(again, "u") == ["foxglove", "heather"]


# It runs with mounts of its own, which no other process sees.
CONTAINER = """
set -e
for folder in /tmp /var/tmp /usr/tmp "$PWD"; do
    if [ -d "$folder" ]; then mount --rbind "$folder" "$folder"; mount -o remount,bind,ro "$folder"; fi
done
cd "$PWD"
mount -t tmpfs -o size=64m volume "$PWD/volume"
exec "$0" -c "$1"
"""
FILLED = """
import os, pathlib, shutil, subprocess, pytest
from rawrag import Memory
from rawrag.errors import StoreError

memory = Memory("volume/memory.db")
for user_id, word in ("u", "marigold"), ("v", "foxglove"):
    notes = [{"role": "user", "content": word, "metadata": {"padding": "x" * 10_000}} for _ in range(400)]
    memory.add(notes, user_id=user_id, embed=False)
memory.database.empty_log(wait=True)
on_disk = lambda: subprocess.check_output("cat volume/memory.db*", shell=True)
"""


@pytest.fixture
def in_a_container(tmp_path):
    """Runs Python where only one small volume is writable."""
    (tmp_path / "volume").mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.endswith("TMPDIR")}

    def run(script):
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", CONTAINER, sys.executable, script]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)

    if not shutil.which("unshare") or run("pass").returncode:
        pytest.skip("This system gives a process no mounts of its own.")
    return run


def test_erasure_needs_no_writable_temporary_folder(in_a_container):
    script = """
assert not os.access("/tmp", os.W_OK) and not os.access(".", os.W_OK)
assert memory.forget(user_id="v") == 400
assert b"foxglove" not in on_disk() and b"marigold" in on_disk()
assert sorted(os.listdir("volume")) == ["memory.db", "memory.db-shm", "memory.db-wal"]
"""
    done = in_a_container(FILLED + script)
    assert done.returncode == 0, done.stderr


def test_a_scrub_that_runs_out_of_space_gives_it_back(in_a_container):
    script = """
room = 10_000_000  # for the scrub's copy of the store, and not for its log as well
ballast = pathlib.Path("volume/ballast")
ballast.write_bytes(bytes(shutil.disk_usage("volume").free - room))
with pytest.raises(StoreError, match="in no result, but still in the files.*space"):
    memory.forget(user_id="v", message_ids=[memory.history(user_id="v")[0].id])
assert shutil.disk_usage("volume").free > 0.95 * room
ballast.unlink()
assert memory.scrub()
"""
    done = in_a_container(FILLED + script)
    assert done.returncode == 0, done.stderr
