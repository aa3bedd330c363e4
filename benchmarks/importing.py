"""The peak memory and the time of `rawrag import --no-embed`, on a made-up ChatGPT export of a given size.

python -m benchmarks.importing --megabytes 1000
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
import uuid
import zipfile
from pathlib import Path

from rawrag.evaluation.actions import year

START = 1_680_000_000


def conversation(number, sentences, rng):
    """Short questions and long answers, each in as much wrapping as the format has."""
    mapping, parent = {}, None
    for turn in range(2 * rng.randint(1, 12)):
        id = str(uuid.UUID(int=rng.getrandbits(128)))
        text = f"Note {rng.getrandbits(32)}. " + " ".join(
            rng.choices(sentences, k=rng.randint(1, 30 if turn % 2 else 4))
        )
        message = {
            "id": id,
            "author": {"role": "assistant" if turn % 2 else "user", "name": None, "metadata": {}},
            "create_time": START + number * 1800 + turn,
            "content": {"content_type": "text", "parts": [text]},
            "recipient": "all",
            "metadata": {},
        }
        mapping[id] = {"id": id, "parent": parent, "children": [], "message": message}
        if parent:
            mapping[parent]["children"].append(id)
        parent = id
    return {"id": f"chat-{number}", "title": f"Chat {number}", "current_node": parent, "mapping": mapping}


def write_export(path, size):
    prose = " ".join(message["content"] for session in year.load().messages.values() for message in session)
    sentences, rng = [f"{sentence}." for sentence in " ".join(prose.split()).split(". ")], random.Random(0)
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w", force_zip64=True) as file,
    ):
        written = number = 0
        while written < size:
            written += file.write(
                (b"," if number else b"[") + json.dumps(conversation(number, sentences, rng)).encode()
            )
            number += 1
        file.write(b"]")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000, help="of JSON, unpacked")
    megabytes = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory() as folder:
        export, store = Path(folder, "export.zip"), Path(folder, "memory.db")
        write_export(export, megabytes * 10**6)
        options = ["--store", store, "--user", "u", "--no-embed", "--json"]
        start = time.perf_counter()
        output = subprocess.check_output([sys.executable, "-m", "rawrag", "import", export, *options])
        seconds, usage, summary = (
            time.perf_counter() - start,
            resource.getrusage(resource.RUSAGE_CHILDREN),
            json.loads(output),
        )
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(f"{megabytes:,} MB of JSON: {summary['stored']:,} messages, {summary['waiting']:,} passages")
        print(f"peak memory {peak / 1e6:,.0f} MB, store {store.stat().st_size / 1e6:,.0f} MB")
        print(f"{seconds:,.0f} s, of which {usage.ru_utime + usage.ru_stime:,.0f} s on a processor")


if __name__ == "__main__":
    main()
