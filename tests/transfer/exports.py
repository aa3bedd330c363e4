"""Builds small, made-up exports."""

import io
import json
import zipfile
from pathlib import Path

SAMPLES = Path(__file__).parent / "samples"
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


def entity(name):
    return f'\ue200entity\ue202["people", "{name}", 0]\ue201'


def tool(name, text, **fields):
    return node("tool", text, author={"role": "tool", "name": name}, **fields)


def custom_instructions(text):
    content = {"content_type": "user_editable_context", "user_instructions": f"Respond as follows:\n```{text}```"}
    return node("user", time=None, content=content, metadata={"is_visually_hidden_from_conversation": True})


def voice_note(id, text, minute):
    return claude_message(id, "human", "", minute) | {"content": [{"type": "voice_note", "text": text}], "text": ""}


def _misread_chat(topic, hours):
    at = NOON + 3600 * hours
    messages = [
        custom_instructions("Be brief."),
        node("user", f"Who wrote on {topic}?", time=at + 10),
        tool("a8km123", f"Reasoning on {topic}.", time=at + 11),
        node("assistant", f"User studies {topic}.", recipient="bio", time=at + 12),
        node("assistant", f"On {topic}: {entity('Ada Byron')}.", time=at),
    ]
    return chatgpt(f"conversation-on-{topic}", *messages, title=topic, create_time=at)


_CHATS = {topic: _misread_chat(topic, at) for at, topic in enumerate(["looms", "tides", "moths", "kilns"])}
_CALL = {"id": "1", "function": {"name": "pay", "arguments": '{"to": "Rob"}'}}
MISREAD = [
    *_CHATS.values(),
    *(_CHATS[topic] | {"id": f"branch-on-{topic}"} for topic in ("looms", "tides")),
    {"uuid": "kept", "chat_messages": [voice_note("v1", "Spoken.", 1), claude_message("a1", "assistant", "Heard.", 2)]},
    {"uuid": "gone", "chat_messages": [voice_note("v2", "Secret.", 3), claude_message("a2", "assistant", "Hush.", 4)]},
    {"id": "paid", "messages": [*said("Pay."), {"role": "assistant", "tool_calls": [_CALL]}, *said("Thanks.")]},
]
"""In 0.1.0's store, the answer on tides was then corrected, the question on kilns forgotten, and so were the chats
on moths, "gone" and "paid"."""
