"""Many processes make mixed calls for many users on one store. Any error, leak or lost message fails the run.

    python -m benchmarks.load sqlite
    python -m benchmarks.load postgres

The text is made up, and every turn and query goes through the default embedder. PostgreSQL is a throwaway server on
loopback with its default settings.
"""

import argparse
import contextlib
import multiprocessing
import random
import tempfile
import time
import warnings
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from rawrag import Memory
from rawrag.errors import RawRAGWarning
from tests.store.servers import PostgreSQL

MIX = {"add": 30, "recall": 39, "history": 30, "forget": 1}
THINGS = ["coffee", "tea", "a window seat", "the early train", "green curry", "the invoice", "a taxi", "the blue one"]


def work(store, number, calls, users):
    """Gives each call's seconds, and the (user, id, text) of what this process added and didn't erase."""
    warnings.simplefilter("error", RawRAGWarning)
    chance, seconds, kept = random.Random(number), defaultdict(list), []
    with Memory(store) as memory:
        for call in chance.choices(list(MIX), list(MIX.values()), k=calls):
            user, thing = f"user{chance.randrange(users)}", chance.choice(THINGS)
            started = time.perf_counter()
            if call == "add":
                texts = [f"I'd like {thing} on day {chance.randrange(365)}.", f"Noted: {thing}."]
                turn = [{"role": "user", "content": texts[0]}, {"role": "assistant", "content": texts[1]}]
                ids = memory.add(turn, user_id=user, session_id=f"session{number}")
                kept += [(user, id, text) for id, text in zip(ids, texts, strict=True)]
            elif call == "recall":
                assert all(hit.user_id == user for hit in memory.recall(f"Order {thing}", user_id=user).hits)
            elif call == "history":
                assert all(message.user_id == user for message in memory.history(user_id=user, limit=20))
            elif kept:
                user, id, _ = kept.pop(chance.randrange(len(kept)))
                assert memory.forget(user_id=user, message_ids=[id], scrub=False) == 1
            seconds[call].append(time.perf_counter() - started)
    return seconds, kept


@contextlib.contextmanager
def new_store(kind):
    if kind == "sqlite":
        with tempfile.TemporaryDirectory() as folder:
            yield f"{folder}/memory.db"
    else:
        with PostgreSQL(fsync=True) as server, server.database() as url:
            yield url


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["sqlite", "postgres"])
    parser.add_argument("--processes", type=int, default=8)
    parser.add_argument("--users", type=int, default=1000)
    parser.add_argument("--calls", type=int, default=100_000)
    options = parser.parse_args()

    work(":memory:", 0, 20, 1)  # the processes inherit a loaded model, as under gunicorn --preload
    forking = multiprocessing.get_context("fork")
    with new_store(options.kind) as store, ProcessPoolExecutor(options.processes, forking) as pool:
        each, started = options.calls // options.processes, time.perf_counter()
        futures = [pool.submit(work, store, number, each, options.users) for number in range(options.processes)]
        results = [future.result() for future in futures]
        elapsed = time.perf_counter() - started
        with Memory(store) as memory:
            found = [(user, one.id, one.content) for user in memory.users() for one in memory.history(user_id=user)]
            assert sorted(found) == sorted(message for _, kept in results for message in kept), "messages differ"
            assert memory.embed_pending(seconds=0) == 0, "vectors are missing"

    total = each * options.processes
    print(f"{options.kind}: {total:,} calls in {elapsed:.0f} s, {total / elapsed:,.0f} a second, with no error")
    print(f"{len(found):,} messages acknowledged and not erased, all there once and whole")
    timings = {call: [taken for seconds, _ in results for taken in seconds[call]] for call in MIX}
    for call, taken in (timings | {"all": np.concatenate(list(timings.values()))}).items():
        if len(taken):
            median, slow, slowest = np.percentile(taken, [50, 99, 100]) * 1000
            print(f"{call:8} median {median:6.1f} ms   99th percentile {slow:6.1f} ms   slowest {slowest:7.1f} ms")


if __name__ == "__main__":
    main()
