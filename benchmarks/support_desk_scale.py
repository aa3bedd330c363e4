"""Time and memory to consolidate one user's 100,000 messages: python -m benchmarks.support_desk_scale

Random vectors stand in for the embedder's, since a cycle only reads stored ones. Half of the messages are a desk's
tickets, which cluster; the other half are all different, which is the worst case for the search.
"""

import argparse
import multiprocessing
import random
import resource
import tempfile
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.support_desk_tickets import START, Desk
from rawrag import Memory, Policy
from rawrag.models import DEFAULT_EMBEDDER, load_embedder


class BagOfWords:
    """The sum of a random vector for each word, at the default embedder's width and with its tokenizer."""

    def __init__(self) -> None:
        self.tokenizer = load_embedder(DEFAULT_EMBEDDER).tokenizer
        self._table = np.random.default_rng(0).normal(size=(8192, 384)).astype(np.float32)

    def embed_query(self, text: str) -> np.ndarray:
        return self._table[[zlib.crc32(word.encode()) % 8192 for word in text.split()]].sum(axis=0)

    def embed_documents(self, texts: list[str]) -> list[np.ndarray]:
        return [self.embed_query(text) for text in texts]


def fill(path: Path, size: int) -> None:
    rng = random.Random(0)
    vocabulary = ["".join(rng.choices("aeiouklmnprst", k=6)) for _ in range(20_000)]
    messages = [message for ticket in Desk("office", size // 4, 0).tickets for message in ticket.messages()]
    for at in range(size - len(messages)):
        content = " ".join(rng.choices(vocabulary, k=20))
        messages.append({"role": ("user", "assistant")[at % 2], "content": content, "created_at": START})
    with Memory(path, embedder=BagOfWords()) as memory:
        memory.add(messages, user_id="desk")


def consolidate(path: Path, policy: Policy) -> str:
    with Memory(path, embedder=BagOfWords()) as memory:
        wall, cpu = time.perf_counter(), time.process_time()
        report = memory.consolidate(policy=policy)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        memory.restore(user_id="desk")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{wall:.1f} s, {cpu:.1f} s of CPU, {peak:.0f} MB at the peak. {report}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    size = parser.parse_args().messages
    # A process for each step, so that each peak is its own.
    processes = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, processes:
        path = Path(folder) / "desk.db"
        processes.submit(fill, path, size).result()
        for name, policy in (("default", Policy()), ("tickets", Policy.tickets())):
            print(f"{name}: {processes.submit(consolidate, path, policy).result()}")


if __name__ == "__main__":
    main()
