"""rawrag and a plain search with sentence-transformers and faiss, taking turns in one process, on a BEAM chat.

    python -m benchmarks.in_turns --data DIR

Both then meet the same load on the machine. Each is timed by the clock, and by the processor time that it takes.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import histories
from benchmarks.systems import ours, paper


def timed(call, *arguments):
    started = np.array([time.perf_counter(), time.process_time()])
    call(*arguments)
    return np.array([time.perf_counter(), time.process_time()]) - started


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    cases = histories.read(parser.parse_args().data, "beam")
    queries = [question.text for case in cases for question in case.questions]
    with tempfile.TemporaryDirectory() as folder:
        systems = ours.System(Path(folder), "embedded"), paper.System(Path(folder), "plain")
        for system in systems:
            system.index("warm-up", {"s": [{"role": "user", "content": "Hello there."}]})
        indexing = np.array([timed(system.index, "u", cases[-1].messages) for system in systems])
        recalls = np.median([[timed(system.recall, "u", query) for system in systems] for query in queries], axis=0)
    print("| | rawrag | Plain search | Times as fast |\n|---|---|---|---|")
    for name, figures in {"Indexing, s": indexing, "Recall, ms": 1000 * recalls}.items():
        for clock, (own, theirs) in zip(("by the clock", "processor time"), figures.T, strict=True):
            print(f"| {name}, {clock} | {own:.1f} | {theirs:.1f} | {theirs / own:.1f} |")


if __name__ == "__main__":
    main()
