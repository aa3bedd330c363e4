"""What erasing one user costs in a large SQLite store, and how long another process waits meanwhile.

    python -m benchmarks.erasure

One made-up history goes through the default embedder. Its rows are then copied to other users, interleaved, until the
file has its size: a scrub moves pages, whatever they say. It needs three times that size on the disk.
"""

import argparse
import multiprocessing
import random
import subprocess
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from rawrag import Memory
from rawrag.errors import RawRAGWarning
from rawrag.store import schema

SECRET = "marigold"
WORDS = "we talked about the garden and then my sister called to say that her train would be late again".split()  # noqa: SIM905
USERS_AT_ONCE = 50


def history(chance, turns):
    lengths = [("user", 25), ("assistant", 150)] * turns
    return [{"role": role, "content": " ".join(chance.choices(WORDS, k=words)) + "."} for role, words in lengths]


def fill(memory, path, size):
    memory.add(history(random.Random(0), 100), user_id="original")
    users = 0
    while path.stat().st_size < size:
        copies = ", ".join(f"('user{number}')" for number in range(users, users + USERS_AT_ONCE))
        users += USERS_AT_ONCE
        with memory.database.write(durable=False) as connection:
            for table in (schema.users, schema.messages, schema.passages):
                rest = ", ".join(column.name for column in table.c[1:])
                connection.exec_driver_sql(
                    f"INSERT INTO {table.name} SELECT column1, {rest} FROM {table.name} "
                    f"CROSS JOIN (VALUES {copies}) WHERE user_id = 'original'"
                )
        memory.add([{"role": "user", "content": f"My word is {SECRET}."}], user_id="leaving")
    return users


def slowest(call, path, folder):
    """Makes one kind of call again and again until the erasure is done."""
    worst = 0
    with Memory(path) as memory:
        while not (folder / "done").exists():
            started = time.perf_counter()
            if call == "add":
                memory.add([{"role": "user", "content": "Still here."}], user_id="writer")
            else:
                memory.recall("When is the train?", user_id="user0", record_use=False)
            if (folder / call).exists():  # the first call loads an index
                worst = max(worst, time.perf_counter() - started)
            (folder / call).touch()
            time.sleep(0.02)
    return worst


def holds_secret(path):
    return subprocess.run(["grep", "-qaF", SECRET, *path.parent.glob(f"{path.name}*")]).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=1000)
    options = parser.parse_args()

    warnings.simplefilter("error", RawRAGWarning)
    with (
        tempfile.TemporaryDirectory() as name,
        Memory(path := Path(name, "memory.db")) as memory,
        ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool,
    ):
        users = fill(memory, path, options.megabytes * 10**6)
        print(f"{path.stat().st_size / 10**6:,.0f} MB, {users:,} users")
        assert holds_secret(path)
        others = {call: pool.submit(slowest, call, path, path.parent) for call in ("add", "recall")}
        try:
            while not all((path.parent / call).exists() or other.done() for call, other in others.items()):
                time.sleep(0.01)
            for label, user, scrub in (("forget(scrub=False)", "user1", False), ("forget()", "leaving", True)):
                started = time.perf_counter()
                count = memory.forget(user_id=user, scrub=scrub)
                print(f"{label} of {count} messages: {time.perf_counter() - started:.3f} s")
        finally:
            (path.parent / "done").touch()
        for call, other in others.items():
            print(f"another process's slowest {call}: {other.result():.3f} s")
        assert not holds_secret(path), "erased text is in the files"
        print("no erased text is in the files")


if __name__ == "__main__":
    main()
