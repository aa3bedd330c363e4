"""The time and the peak memory of `rawrag import --no-embed`, on a large made-up file in each format.

python -m benchmarks.importing --messages 100000 [FORMAT ...]
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import uuid
from datetime import UTC, datetime
from pathlib import Path

from rawrag.evaluation.actions import year

START = 1_680_000_000


def conversations(count):
    """Lists of messages: short questions and long answers."""
    prose = " ".join(message["content"] for session in year.load().messages.values() for message in session)
    sentences, rng = [f"{sentence}." for sentence in " ".join(prose.split()).split(". ")], random.Random(0)

    def message(session_id, at, turn):
        text = " ".join(rng.choices(sentences, k=rng.randint(1, 30 if turn % 2 else 4)))
        return {
            "id": str(uuid.UUID(int=rng.getrandbits(128))),
            "session_id": session_id,
            "role": "assistant" if turn % 2 else "user",
            "content": f"Note {rng.getrandbits(32)}. {text}",
            "created_at": datetime.fromtimestamp(START + 60 * at + turn, UTC).isoformat(),
        }

    at = 0
    while length := min(2 * rng.randint(1, 12), count - at):
        yield [message(f"chat-{at}", at, turn) for turn in range(length)]
        at += length


def chatgpt(chat):
    mapping, parent = {}, None
    for each in chat:
        message = {
            "author": {"role": each["role"], "name": None, "metadata": {}},
            "create_time": datetime.fromisoformat(each["created_at"]).timestamp(),
            "content": {"content_type": "text", "parts": [each["content"]]},
            "recipient": "all",
        }
        mapping[each["id"]], parent = {"parent": parent, "message": message}, each["id"]
    return [{"id": chat[0]["session_id"], "title": "A chat", "current_node": parent, "mapping": mapping}]


def claude(chat):
    messages = [
        {"uuid": each["id"], "sender": each["role"], "created_at": each["created_at"], "content": blocks(each, "text")}
        for each in chat
    ]
    return [{"uuid": chat[0]["session_id"], "name": "A chat", "chat_messages": messages}]


def threads(chat):
    messages = [{"type": "human" if each["role"] == "user" else "ai", **only(each, "id", "content")} for each in chat]
    return [{"thread_id": chat[0]["session_id"], "values": {"messages": messages}}]


def mem0(chat):
    return [{"memory": each["content"], **only(each, "id", "created_at")} for each in chat]


def store_items(chat):
    return [{"namespace": ["u"], "key": each["id"], "value": only(each, "content")} for each in chat]


def openai_items(chat):
    return [{"type": "message", "role": each["role"], "content": blocks(each, "output_text")} for each in chat]


def only(message, *keys):
    return {key: message[key] for key in keys}


def blocks(message, kind):
    return [{"type": kind, "text": message["content"]}]


def as_json(pieces, opening="[", closing="]"):
    def write(file, chats):
        file.write(opening)
        for number, piece in enumerate(piece for chat in chats for piece in pieces(chat)):
            file.write("," * bool(number) + (piece if isinstance(piece, str) else json.dumps(piece)))
        file.write(closing)

    return write


def chat_store(chat):
    return [json.dumps({chat[0]["session_id"]: [only(each, "role", "content") for each in chat]})[1:-1]]


def write_csv(file, chats):
    rows = csv.DictWriter(file, ["session_id", "role", "content", "created_at"], extrasaction="ignore")
    rows.writeheader()
    rows.writerows(message for chat in chats for message in chat)


FORMATS = {
    "chatgpt": as_json(chatgpt),
    "claude": as_json(claude),
    "messages": as_json(list),
    "csv": write_csv,
    "mem0": as_json(mem0, '{"results": [', "]}"),
    "store": as_json(store_items),
    "threads": as_json(threads),
    "openai": as_json(openai_items),
    "llamaindex": as_json(chat_store, '{"store": {', "}}"),
}


def measure(name, count):
    with tempfile.TemporaryDirectory() as folder:
        path, store = Path(folder, "export"), Path(folder, "memory.db")
        with path.open("w", encoding="utf-8", newline="") as file:
            FORMATS[name](file, conversations(count))
        command = [
            sys.executable,
            "-m",
            "rawrag",
            "import",
            path,
            "--store",
            store,
            "--user",
            "u",
            "--no-embed",
            "--json",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            stored, usage = json.load(process.stdout)["stored"], os.wait4(process.pid, 0)[2]
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        figures = (
            stored,
            path.stat().st_size / 1e6,
            usage.ru_utime + usage.ru_stime,
            peak / 1e6,
            store.stat().st_size / 1e6,
        )
        print(f"| {name} | " + " | ".join(f"{figure:,.0f}" for figure in figures) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", metavar="FORMAT", help=f"{', '.join(FORMATS)}. Default: all")
    parser.add_argument("--messages", type=int, default=100_000)
    options = parser.parse_args()
    print("| Format | Messages | File, MB | Processor time, s | Peak memory, MB | Store, MB |")
    for name in options.formats or FORMATS:
        measure(name, options.messages)


if __name__ == "__main__":
    main()
