"""Between a thread's messages and dicts in OpenAI's chat format. Anthropic's content blocks are understood too."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rawrag.conversation.content import fields_of, is_text, read_blocks, rewritten
from rawrag.conversation.thread import Call, Shown, ThreadMessage
from rawrag.errors import InputError
from rawrag.messages import KINDS, MAX_BATCH_MESSAGES, check_id, check_optional_id

_ROLES = KINDS | {"tool": "tool", "function": "tool", "summary": "system"}
THINKING_KEYS = ("thinking_blocks", "reasoning_details", "reasoning_items")  # where gateways put signed reasoning
_MORE_THAN_WORDS = frozenset(["tool_calls", *THINKING_KEYS])


def to_thread(messages: object) -> list[ThreadMessage]:
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise InputError("messages must be a list, such as [{'role': 'user', 'content': '...'}].")
    thread = []
    for number, message in enumerate(messages):
        if number >= MAX_BATCH_MESSAGES:
            raise InputError(f"A thread may have at most {MAX_BATCH_MESSAGES:,} messages. Leave its oldest out.")
        try:
            thread.append(_read(fields_of(message)))
        except (InputError, AttributeError, KeyError, TypeError) as error:
            cause = error if isinstance(error, InputError) else "it must be a dict with role and content."
            raise InputError(f"messages[{number}]: {cause}") from None
    return thread


def to_dict(shown: Shown) -> dict[str, Any]:
    """Without the id, which is for rawrag: providers refuse one."""
    left_out = ("id", *THINKING_KEYS) if shown.unbound else ("id",)
    message = {key: value for key, value in shown.message.original.items() if key not in left_out}
    if message.get("content") is not None or shown.excerpts or shown.text is not None:
        message["content"] = rewritten(message.get("content"), shown)
    return message


def arguments_text(arguments: object) -> str:
    """The same for a call whose arguments come as a dict and as JSON."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError):
            return str(arguments)
    return "" if arguments is None else json.dumps(arguments, ensure_ascii=False, default=str)


def _read(fields: Mapping[str, Any]) -> ThreadMessage:
    role = _ROLES.get(check_id(fields["role"], "role").lower(), "system")
    id, name = check_optional_id(fields.get("id") or None, "id"), check_optional_id(fields.get("name") or None, "name")
    if isinstance(text := fields.get("content"), str) and role != "tool" and _MORE_THAN_WORDS.isdisjoint(fields):
        return ThreadMessage(role, text, id, name, original=fields)
    content = _blocks(text)
    message = ThreadMessage(role, _text(content), id, name, original=fields)
    calls = [fields_of(call) for call in fields.get("tool_calls") or ()]
    message.calls = [
        *(_call(call["id"], call.get("function") or call["custom"]) for call in calls),
        *(_call(block["id"], block) for block in content if block.get("type") == "tool_use"),
    ]
    if results := [block for block in content if block.get("type") == "tool_result"]:
        message.role, message.answers = "tool", [block["tool_use_id"] for block in results]
        message.text = "\n".join(
            filter(None, [*(_text(_blocks(each.get("content"))) for each in results), message.text])
        )
    elif role == "tool":
        message.answers = [fields.get("tool_call_id")]
    return read_blocks(message, content, calls, *map(fields.get, THINKING_KEYS))


def _call(id: str, fields: Mapping[str, Any]) -> Call:
    return Call(id, fields["name"], arguments_text(fields.get("arguments", fields.get("input"))))


def _blocks(content: Any) -> list[Mapping[str, Any]]:
    if not isinstance(content, str | list | tuple | None):
        raise InputError(f"content must be a string or a list of content blocks, not {type(content).__name__}.")
    return [fields_of(block) for block in ([content] if isinstance(content, str) else content or ())]


def _text(content: Sequence[Mapping[str, Any]]) -> str:
    """A line break goes between two blocks only where their words would otherwise run together."""
    pieces: list[str] = []
    for text in filter(None, (block["text"] for block in content if is_text(block))):
        pieces += ["\n" * bool(pieces and not pieces[-1][-1].isspace() and not text[0].isspace()), text]
    return "".join(pieces)
