"""Embeds BEAM's million-token chat, and reranks as the paper does, on whatever RAWRAG_DEVICE names.

RAWRAG_DEVICE=cuda python -m benchmarks.gpu --data DIR
"""

import argparse
import statistics
import time
from pathlib import Path

from benchmarks import histories
from rawrag import Memory
from rawrag.evaluation.coverage import evidence_recall
from rawrag.evaluation.readers import read_cases

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("--embedder", default="default")
parser.add_argument("--reranker", default="default")
options = parser.parse_args()
[case] = read_cases("beam", options.data / "beam/1M")

for preset, reranker in (("default", None), ("paper", options.reranker)):
    with Memory(":memory:", preset=preset, embedder=options.embedder, reranker=reranker) as memory:
        memory.add([{"role": "user", "content": "Hello there."}], user_id="warm-up")
        started = time.perf_counter()
        memory.add(histories.in_order(case), user_id="u1", embed=False)
        stored = time.perf_counter()
        memory.embed_pending()
        embedded = time.perf_counter()
        seconds, recalls = [], []
        for question in case.questions:
            asked = time.perf_counter()
            context = memory.recall(question.text, user_id="u1", max_tokens=3840)
            seconds.append(time.perf_counter() - asked)
            recalls.append(evidence_recall(context.text, question.evidence))
        print(
            f"{preset}: stored in {stored - started:.1f} s, embedded in {embedded - stored:.1f} s, "
            f"recall {1000 * statistics.median(seconds):.0f} ms, evidence recall {100 * statistics.mean(recalls):.0f}%"
        )
