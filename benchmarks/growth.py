"""How time and memory grow with one user's history, with the number of users, and with concurrent calls.

    python -m benchmarks.growth --data DIR --stores DIR

Ten million tokens are BEAM's ten short chats and the LongMemEval sample, read about twice over. Embedding them takes
some six minutes, so the stores are kept. Each row is measured in a new process.
"""

import argparse
import asyncio
import functools
import itertools
import multiprocessing
import os
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import histories
from rawrag import Memory
from rawrag.index.cache import indexes
from rawrag.text.tokens import DEFAULT_ENCODING, exact_counter
from tests.store.servers import PostgreSQL

SIZES = (10_000, 100_000, 1_000_000, 10_000_000)
USER = "u1"


def fill(store, cases, tokens):
    count, batch = exact_counter(DEFAULT_ENCODING), []
    for number, case in enumerate(itertools.cycle(cases)):
        for message in histories.in_order(case):
            batch.append(message | {"id": None, "session_id": f"{number}-{message['session_id']}"})
            if (tokens := tokens - count(message["content"])) <= 0:
                with Memory(store) as memory:
                    memory.add(batch, user_id=USER)
                return


def timed(call, *args, **kwargs):
    started = time.perf_counter()
    call(*args, **kwargs)
    return 1000 * (time.perf_counter() - started)


def peak_megabytes():
    """From the kernel's own account, which unlike getrusage doesn't count the parent."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def measure(store, queries):
    """Medians of: a first recall, a recall, adding a turn, the recall after it; and the peak memory."""
    with Memory(store) as memory:
        memory.recall("Hello there", user_id=USER)  # loads the model
        recalls = [timed(memory.recall, query, user_id=USER) for query in queries]
        adds, following = [], []
        for query in queries[:60]:
            turn = [{"role": "user", "content": query.upper()[:60]}, {"role": "assistant", "content": "Noted."}]
            adds.append(timed(memory.add, turn, user_id=USER, session_id="now"))
            following.append(timed(memory.recall, query, user_id=USER) - timed(memory.recall, query, user_id=USER))
        firsts = []
        for query in queries[:7]:
            indexes.drop(memory.database)
            firsts.append(timed(memory.recall, query, user_id=USER))
        return [*map(statistics.median, (firsts, recalls, adds, following)), peak_megabytes()]


def change(store, kind, id):
    with Memory(store) as memory:
        if kind == "edit":
            memory.edit(user_id=USER, message_id=id, content="The deadline has moved to Friday.")
        elif kind == "pin":
            memory.pin(user_id=USER, message_ids=[id])
        else:
            memory.forget(user_id=USER, message_ids=[id], scrub=False)


def after_changes(store, queries):
    """How many times a usual recall the next one takes: after each kind of change, made here or by another process."""
    ratios = defaultdict(list)
    with Memory(store) as memory, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        memory.add([{"role": "user", "content": "The staging server is pve-01."}], user_id="team")
        ids = (message.id for message in memory.history(user_id=USER)[::50])
        for query, kind, where in itertools.product(queries[:5], ("edit", "pin", "erasure"), ("here", "elsewhere")):
            recall = functools.partial(timed, memory.recall, query, user_id=USER)
            recall()
            if where == "here":
                change(store, kind, next(ids))
            else:
                pool.submit(change, store, kind, next(ids)).result()
            ratios[f"{kind} {where}"].append(recall() / recall())
        os.environ["RAWRAG_INDEX_MB"] = "1"
        for query in queries[:9]:
            shared = timed(memory.recall, query, user_id=USER, shared=["team"])
            ratios["`shared`, over the cache's bound"].append(shared / timed(memory.recall, query, user_id=USER))
    return {name: statistics.median(each) for name, each in ratios.items()}


def among_many_users(store, queries):
    os.environ["RAWRAG_INDEX_MB"] = "64"
    with Memory(store) as memory:
        for user in range(10_000):
            memory.add([{"role": "user", "content": queries[user % len(queries)]}] * 5, user_id=f"{user}", embed=False)
            memory.recall("deadline", user_id=f"{user}")
        cached = indexes.nbytes / 2**20
    return measure(store, queries), cached


def side_by_side(store, queries):
    """Recalls a second, one at a time and four at a time."""

    async def rate(memory, at_once):
        async def run(part):
            for query in part:
                await memory.arecall(query, user_id=USER)

        started = time.perf_counter()
        await asyncio.gather(*(run((queries * 4)[at::at_once]) for at in range(at_once)))
        return 4 * len(queries) / (time.perf_counter() - started)

    with Memory(store) as memory:
        return [asyncio.run(rate(memory, at_once)) for at_once in (1, 1, 4)][1:]


def in_a_process(function, store, queries):
    """On a copy, if the store is a file."""
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        copy = shutil.copy(store, folder) if isinstance(store, Path) else store
        return pool.submit(function, copy, queries).result()


def show(name, figures):
    print("| {} | {:,.0f} | {:.1f} | {:.1f} | {:.1f} | {:,.0f} |".format(name, *figures), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--stores", type=Path, required=True)
    options = parser.parse_args()
    short = histories.read(options.data, "beam")
    cases = [*short, *histories.read(options.data, "longmemeval")]
    queries = [question.text for case in short for question in case.questions]
    stores = {tokens: options.stores / f"growth-{tokens}.db" for tokens in SIZES}
    for tokens, store in stores.items():
        if not store.exists():
            fill(store.with_suffix(".partial"), cases, tokens)
            store.with_suffix(".partial").rename(store)
    print("| Tokens | First recall, ms | Recall, ms | Add a turn, ms | Extra in the next recall, ms | Peak, MB |")
    print("|---|---|---|---|---|---|")
    for tokens, store in stores.items():
        show(f"{tokens:,}", in_a_process(measure, store, queries))
    changes = in_a_process(after_changes, stores[SIZES[-1]], queries)
    figures, cached = in_a_process(among_many_users, stores[100_000], queries)
    show("100,000, beside 10,000 users", figures)
    for tokens in SIZES[1:3]:
        with PostgreSQL(fsync=True) as server:
            fill(server.url(), cases, tokens)
            show(f"{tokens:,}, PostgreSQL", in_a_process(measure, server.url(), queries))
    print("\nTimes a usual recall, at ten million tokens:", ", ".join(f"{k} {v:.1f}" for k, v in changes.items()))
    print(f"After a recall for each of 10,000 users, the cache held {cached:.0f} MB of its 64.")
    print(
        "Async recalls a second: {:.0f} one at a time, {:.0f} four at a time.".format(
            *in_a_process(side_by_side, stores[100_000], queries)
        )
    )


if __name__ == "__main__":
    main()
