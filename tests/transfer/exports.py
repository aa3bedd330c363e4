"""Builds small, made-up exports."""

import io
import json
import zipfile

NOON = 1_700_000_000
ROOT = "00000000-0000-4000-8000-000000000000"


def node(role, *parts, time=NOON, kind="text", **fields):
    content = {"content_type": kind, **({"text": parts[0]} if kind == "execution_output" else {"parts": list(parts)})}
    return {"author": {"role": role}, "create_time": time, "content": content, "recipient": "all", **fields}


def chatgpt(id, *messages, **fields):
    """One straight branch, whose messages get the ids `id`-0, `id`-1 and so on."""
    mapping = {f"{id}-root": {"parent": None, "message": None}}
    for number, message in enumerate(messages):
        mapping[f"{id}-{number}"] = {"parent": list(mapping)[-1], "message": message}
    return {"id": id, "title": "A chat", "current_node": list(mapping)[-1], "mapping": mapping, **fields}


def claude_message(id, sender, text, minute=0, **fields):
    blocks = [{"type": "text", "text": text}]
    return {"uuid": id, "sender": sender, "created_at": f"2024-05-01T10:{minute:02}:00Z", "content": blocks, **fields}


def said(*texts, **fields):
    return [{"role": ("user", "assistant")[at % 2], "content": text, **fields} for at, text in enumerate(texts)]


def lines(items):
    return "".join(json.dumps(item) + "\n" for item in items).encode()


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data if isinstance(data, bytes) else json.dumps(data))
    return packed.getvalue()
