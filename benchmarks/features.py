"""Times the other calls and each verb of the command, on a small history and a large one.

    python -m benchmarks.features --stores DIR [--beside CHECKOUT]

It uses copies of the stores that benchmarks.growth keeps. A verb is timed as a whole process. `--beside` is
a checkout of version 0.1.0, whose store is then upgraded.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.growth import USER, timed
from rawrag import Memory

SIZES = (10_000, 1_000_000)
FIELDS = ("role", "content", "session_id", "created_at")
QUERY = "Which deadline did I move?"


def median(call, *args, **kwargs):
    return statistics.median(timed(call, *args, **kwargs) for _ in range(5))


def calls(store):
    with Memory(store) as memory:
        said = memory.history(user_id=USER)
        memory.add(said[:20], user_id="team")
        options = {"session_id": said[0].session_id}, {"after": said[len(said) // 2].created_at}, {"shared": ["team"]}
        for option in [*options, {"metadata": {"kind": "note"}}]:
            yield f"`recall({next(iter(option))}=…)`", median(memory.recall, QUERY, user_id=USER, **option)
        yield "`recall()`", median(memory.recall, QUERY, user_id=USER)
        with Memory(store, mask_secrets=False) as unmasked:
            yield "the same with `mask_secrets=False`", median(unmasked.recall, QUERY, user_id=USER)
        yield "`history(limit=20)`", median(memory.history, user_id=USER, limit=20)
        yield "`history()`", median(memory.history, user_id=USER)
        yield "`sessions()`", median(memory.sessions, user_id=USER)
        yield "`forget(scrub=False)`", timed(memory.forget, user_id=USER, message_ids=[said[0].id], scrub=False)
        yield "`forget()`", timed(memory.forget, user_id=USER, message_ids=[said[1].id])
        yield "`consolidate()`", timed(memory.consolidate, user_id=USER)


def upgrade(store, release):
    """Of the same history, as another checkout stores it."""
    with Memory(store) as memory:
        said = [{name: getattr(each, name) for name in FIELDS} for each in memory.history(user_id=USER)]
    old, path = store.with_name("old.db"), os.pathsep.join(map(str, [release / "core", release]))
    add = f"import json, sys, rawrag; rawrag.Memory(sys.argv[1]).add(json.load(sys.stdin), user_id={USER!r})"
    given = json.dumps(said, default=str).encode()
    subprocess.run(
        [sys.executable, "-P", "-c", add, old], input=given, check=True, env=os.environ | {"PYTHONPATH": path}
    )
    yield "opening a store of format 1", timed(Memory, old)
    with Memory(old) as memory:
        yield "its first recall", timed(memory.recall, QUERY, user_id=USER)
        yield "its `embed_pending()`, which tags all of it", timed(memory.embed_pending, user_id=USER)


def verbs(store):
    def run(*words, **options):
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "stdin": subprocess.DEVNULL} | options
        subprocess.run([sys.executable, "-m", "rawrag", *words], check=True, **options)

    there, export = ["--store", store, "--user", USER], store.with_name("export.jsonl")
    for words in (["--help"], ["download"], ["demo"]):
        yield f"`rawrag {words[0]}`", median(run, *words)
    for words in (["search", QUERY], ["profile"], ["show"], ["stats"], ["mcp"], ["consolidate"]):
        yield f"`rawrag {words[0]}`", median(run, *words, *there)
    with export.open("w") as file:
        yield "`rawrag export`", timed(run, "export", *there, stdout=file)
    yield "`rawrag import --no-embed`", timed(run, "import", export, "--store", store.with_name("new.db"), "--no-embed")
    yield "`rawrag reindex`", timed(run, "reindex", "--store", store, "--embedder", "multilingual")
    yield "`rawrag forget --yes`", timed(run, "forget", *there, "--yes")


def print_table(stores, measure):
    """`measure` takes a copy of each store, and gives names with milliseconds."""
    rows = defaultdict(list)
    for tokens in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            for name, milliseconds in measure(Path(shutil.copy(stores / f"growth-{tokens}.db", folder))):
                rows[name].append(f"{milliseconds:,.{int(milliseconds < 10)}f}")
    print("| Milliseconds |", " | ".join(f"{tokens:,} tokens" for tokens in SIZES), "|\n|---|---|---|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stores", type=Path, required=True)
    parser.add_argument("--beside", type=Path)
    options = parser.parse_args()

    def measure(store):
        return [*(upgrade(store, options.beside) if options.beside else ()), *calls(store), *verbs(store)]

    print_table(options.stores, measure)


if __name__ == "__main__":
    main()
