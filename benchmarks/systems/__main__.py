"""Times one system: python -m benchmarks.systems MODULE VARIANT FOLDER [JOB]. It needs only that system installed."""

import importlib
import json
import os
import sys
import time
from pathlib import Path

module, variant, folder, *job = sys.argv[1:]
system = importlib.import_module(f"benchmarks.systems.{module}").System(Path(folder), variant)
if not job:  # a cold start, up to the first recall
    system.recall("0", "What did I say about the deadline?")
    os._exit(0)

system.index("warm-up", {"s": [{"role": role, "content": "Hello there."} for role in ("user", "assistant")]})
system.recall("warm-up", "Hello")
results = []
for user, case in enumerate(json.loads(Path(job[0]).read_bytes())):
    started = time.perf_counter()
    embedded = system.index(str(user), case["sessions"])
    result = {"index_seconds": time.perf_counter() - started, "embedded": embedded, "recalled": [], "seconds": []}
    for question in case["questions"]:
        started = time.perf_counter()
        result["recalled"].append(system.recall(str(user), question))
        result["seconds"].append(time.perf_counter() - started)
    results.append(result)
Path(folder, "results.json").write_text(json.dumps(results))
