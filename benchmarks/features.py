"""Times the other calls and each verb of the command, on a small history and a large one.

    python -m benchmarks.features --stores DIR

It uses copies of the stores that benchmarks.growth keeps. A verb is timed as a whole process.
"""

import argparse
import itertools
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
        yield "`profile()`", median(memory.profile, user_id=USER)
        yield from conversations(memory)
        yield "`history(limit=20)`", median(memory.history, user_id=USER, limit=20)
        yield "`history()`", median(memory.history, user_id=USER)
        yield "`sessions()`", median(memory.sessions, user_id=USER)
        yield "`forget(scrub=False)`", timed(memory.forget, user_id=USER, message_ids=[said[0].id], scrub=False)
        yield "`edit()`", timed(memory.edit, user_id=USER, message_id=said[2].id, content="The deadline is Friday.")
        yield "`forget()`", timed(memory.forget, user_id=USER, message_ids=[said[1].id])
        yield "`consolidate()`", timed(memory.consolidate, user_id=USER)


def conversations(memory):
    """A prompt and its record. The long thread is at the default bound of 30,000 tokens."""

    def turn(thread):
        thread.append({"role": "user", "content": f"Which deadline did I move on day {next(days)}?"})
        conversation.prompt(thread)
        thread.append({"role": "assistant", "content": "The one for the report."})
        conversation.record(thread)

    days = itertools.count()
    for turns in (5, 2000):
        conversation = memory.conversation(user_id=USER, session_id=f"{turns} turns")
        thread = [
            {"role": role, "content": f"Invoice {at} is paid."} for at in range(turns) for role in ("user", "assistant")
        ]
        conversation.record(thread)
        memory.embed_pending()
        yield f"a turn of a `Conversation` after {turns:,} others", median(turn, thread)
        yield "the same, as a fork", median(lambda thread: turn(thread[:-2]), thread)
        memory.forget(user_id=USER, session_id=f"{turns} turns")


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


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stores", type=Path, required=True)
    stores, rows = parser.parse_args().stores, defaultdict(list)
    for tokens in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            store = Path(shutil.copy(stores / f"growth-{tokens}.db", folder))
            for at, (name, milliseconds) in enumerate([*calls(store), *verbs(store)]):
                rows[at, name].append(f"{milliseconds:,.{int(milliseconds < 10)}f}")
    print("| Milliseconds |", " | ".join(f"{tokens:,} tokens" for tokens in SIZES), "|\n|---|---|---|")
    for (_, name), cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
