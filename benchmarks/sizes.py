"""The bytes that a history takes in each store, and in a process.

    python -m benchmarks.sizes

The text is the action test's made-up year, dealt out as turns: two sentences from the user, six from the assistant.
"""

import itertools
import os
import re

from benchmarks.load import new_store
from rawrag import Memory
from rawrag.evaluation.actions import year
from rawrag.index import cache
from rawrag.store import schema
from rawrag.text import tokens

USERS = [f"user-{number:031}" for number in range(3)]  # as long as a UUID


def turns():
    text = " ".join(message["content"] for session in year.load().messages.values() for message in session)
    sentences = iter(re.split(r"(?<=[.!?])\s+", text))
    while some := list(itertools.islice(sentences, 8)):
        yield [{"role": "user", "content": " ".join(some[:2])}, {"role": "assistant", "content": " ".join(some[2:])}]


def stored_bytes(memory, store):
    with memory.database.read() as connection:
        if "://" not in store:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
            return os.path.getsize(store)
        sizes = " + ".join(f"pg_total_relation_size('{table}')" for table in schema.tables.tables)
        return connection.exec_driver_sql(f"SELECT {sizes}").scalar()


def main():
    history, count = list(turns()), tokens.exact_counter(tokens.DEFAULT_ENCODING)
    total = len(USERS) * sum(count(message["content"]) for turn in history for message in turn)
    print(f"{total:,} tokens in {len(USERS) * len(history) * 2:,} messages")
    for kind in ("sqlite", "postgres"):
        with new_store(kind) as store, Memory(store) as memory:
            empty, cached = stored_bytes(memory, store), cache.indexes.nbytes
            for (number, turn), user_id in itertools.product(enumerate(history), USERS):
                memory.add(turn, user_id=user_id, session_id=f"session-{number // 10:028}")
            print(f"{kind}: {(stored_bytes(memory, store) - empty) / total:.1f} bytes a token")
            for user_id in USERS:
                memory.recall("anything", user_id=user_id)
    print(f"a process's index: {(cache.indexes.nbytes - cached) / total:.1f} bytes a token")


if __name__ == "__main__":
    main()
