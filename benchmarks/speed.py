"""rawrag beside its peers: one run, the same conversations and the same embedding model.

    python -m benchmarks.speed --data DIR --mem0 PYTHON --chroma PYTHON [--plot FILE]

Each PYTHON is the interpreter of an environment: one with mem0ai and sentence-transformers, one with chromadb and
tokenizers<1. A peer without its own is left out.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import histories
from rawrag import models
from rawrag.evaluation.cases import wrong_questions
from rawrag.evaluation.coverage import evidence_recall
from rawrag.text.tokens import DEFAULT_ENCODING, exact_counter

BUDGET = 2000
OURS, KEYWORDS, PAPER = "rawrag", "rawrag, before embedding", "paper's recipe"
SYSTEMS = {
    OURS: ("ours", "embedded"),
    KEYWORDS: ("ours", "keywords"),
    PAPER: ("paper", "reranked"),
    "paper's recipe, no reranker": ("paper", "plain"),
    "LangChain": ("langchain_memory", "-"),
    "LlamaIndex": ("llamaindex_memory", "-"),
    "mem0": ("mem0_memory", "-"),
    "Chroma": ("chroma_memory", "-"),
}
count = exact_counter(DEFAULT_ENCODING)


def within_budget(recalled, budget=BUDGET):
    """A peer's results, best first, for as long as they fit. They are charged nothing for dates or labels."""
    if isinstance(recalled, str):
        return recalled
    kept, room = [], budget
    for text in recalled:
        if count(text) <= room:
            kept.append(text)
            room -= count(text)
    return "\n".join(kept)


def share_embedded(texts):
    """The embedder reads only so far into each text."""
    if texts is None:
        return 1.0
    tokenizer = models.load_embedder("default").tokenizer
    read = sum(max(stop for _, stop in tokenizer.encode(text).offsets) for text in texts)
    return read / max(sum(map(len, texts)), 1)


def measure(python, system, job, cases):
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-W", "ignore", "-m", "benchmarks.systems", *system, folder]
        quiet = {"check": True, "stdout": subprocess.DEVNULL}
        subprocess.run([*command, job], **quiet)
        starts = []
        for _ in range(3):
            started = time.perf_counter()
            subprocess.run(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}, **quiet)
            starts.append(time.perf_counter() - started)
        results = json.loads(Path(folder, "results.json").read_bytes())
    recalls, controls = [], []
    for case, result in zip(cases, results, strict=True):
        given = {id(each): within_budget(found) for each, found in zip(case.questions, result["recalled"], strict=True)}
        wrong = wrong_questions([case])
        recalls += [evidence_recall(given[id(each)], each.evidence) for each in case.questions]
        controls += [evidence_recall(given[id(wrong[id(each)])], each.evidence) for each in case.questions]
    return {
        "index": statistics.mean(result["index_seconds"] for result in results),
        "embedded": 100 * statistics.mean(share_embedded(result["embedded"]) for result in results),
        "recall": 1000 * statistics.median(seconds for result in results for seconds in result["seconds"]),
        "start": statistics.median(starts),
        "evidence": 100 * statistics.mean(recalls),
        "wrong": 100 * statistics.mean(controls),
    }


def ratios(rows):
    peers = {name: row for name, row in rows.items() if name not in (OURS, KEYWORDS)}
    for what, ours, column, against in [
        ("stored and findable by keyword", KEYWORDS, "index", PAPER),
        ("stored and findable by keyword", KEYWORDS, "index", None),
        ("fully embedded", OURS, "index", PAPER),
        ("recall", OURS, "recall", PAPER),
        ("recall", OURS, "recall", None),
        ("start to first recall", OURS, "start", None),
    ]:
        if against and against not in rows:
            continue
        peer = against or min((row[column], name) for name, row in peers.items())[1]
        print(f"{what}: {rows[peer][column] / rows[ours][column]:,.1f} times as fast as {peer}")


def plot(rows, file):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, row in rows.items():
        axes.scatter(row["recall"], row["evidence"], color="tab:red" if name in (OURS, KEYWORDS) else "tab:gray")
        offset = {"LlamaIndex": (-20, -15), KEYWORDS: (0, 8)}.get(name, (6, -3))  # they land beside mem0
        axes.annotate(name, (row["recall"], row["evidence"]), offset, textcoords="offset points", fontsize=9)
    axes.set(xscale="log", xlabel="Median recall, ms", ylabel=f"Evidence recall in {BUDGET:,} tokens, %")
    axes.set_xlim(right=6 * axes.get_xlim()[1])
    axes.grid(alpha=0.3)
    figure.savefig(file, dpi=120)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--mem0")
    parser.add_argument("--chroma")
    parser.add_argument("--quick", action="store_true", help="leave out the paper's reranker, which takes minutes")
    parser.add_argument("--conversations", type=int, default=3)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    cases = histories.read(options.data, "beam")[-options.conversations :]
    tokens = statistics.mean(sum(count(each["content"]) for each in histories.in_order(case)) for case in cases)
    print(
        f"{len(cases)} histories of {tokens:,.0f} tokens on average, {sum(len(c.questions) for c in cases)} questions\n"
    )
    print("| | Indexing, s | Text embedded, % | Recall, ms | Start, s | Evidence recall, % | Wrong query, % |")
    print("|---|---|---|---|---|---|---|")
    rows = {}
    with tempfile.NamedTemporaryFile("w") as job:
        work = [{"sessions": case.messages, "questions": [each.text for each in case.questions]} for case in cases]
        json.dump(work, job, default=str)
        job.flush()
        for name, system in SYSTEMS.items():
            python = vars(options).get(name.lower(), sys.executable)
            if python and not (options.quick and name == PAPER):
                row = rows[name] = measure(python, system, job.name, cases)
                cells = "{index:.2f} | {embedded:.0f} | {recall:,.1f} | {start:.2f} | {evidence:.1f} | {wrong:.1f}"
                print(f"| {name} | {cells.format(**row)} |", flush=True)
    print()
    ratios(rows)
    if options.plot:
        plot(rows, options.plot)


if __name__ == "__main__":
    main()
