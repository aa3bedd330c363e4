"""Between LlamaIndex's messages and a thread's."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from llama_index.core.base.llms.types import ChatMessage, MessageRole, TextBlock, ThinkingBlock

from llamaindex_rawrag.forms import Form, built, form_of
from rawrag.conversation.chat_format import THINKING_KEYS, arguments_text
from rawrag.conversation.content import block_tokens
from rawrag.conversation.thread import Attachment, Call, Shown, ThreadMessage
from rawrag.errors import InputError
from rawrag.text.digests import digest

_ROLES = {"user": "user", "system": "system", "developer": "system", "tool": "tool", "function": "tool"}
_NO_ANSWER = "Empty Response"  # what an engine says, without asking its model, when its retriever finds nothing
_ACTION = re.compile(r"\nAction: ([^\n]*)\nAction Input: ([^\n]*)\nObservation: ")
_TEMPLATE_VARIABLE = re.compile(r"\{(query_str|context_str|context_msg|existing_answer)\}")


def to_thread(messages: Iterable[ChatMessage]) -> list[ThreadMessage]:
    return [each for message in messages for each in _read(message)]


def revive(form: Form, text: str) -> ThreadMessage:
    """The texts of its attachments are for the caller to fill in."""
    role, blocks, extras = _ROLES.get(form["role"], "assistant"), form["blocks"], form["extras"]
    message = ThreadMessage(role, text, form=form, shape=digest(json.dumps(form, sort_keys=True)))
    others = [block | {"type": block["block_type"]} for block in blocks if block["block_type"] != "text"]
    message.other_tokens = sum(map(block_tokens, others))
    message.attachments = [Attachment(block["title"], "") for block in others if block["type"] == "attachment"]
    if role == "tool":
        message.answers = [extras.get("tool_call_id")]
    elif role == "assistant":
        calls = [block for block in others if block["type"] == "tool_call"] or extras.get("tool_calls") or ()
        message.calls = list(map(_call, calls))
    return message


def to_message(shown: Shown) -> ChatMessage:
    """Always a new one, since agents change the messages that they are given."""
    own = shown.message
    text, attachments = (own.text, own.attachments) if shown.text is None else (shown.text, ())
    if own.form:
        message = built(own.form, text, attachments)
    else:
        message = ChatMessage(role=MessageRole(own.role), blocks=[TextBlock(text=text)])
    if shown.unbound and own.form:
        _leave_out_thinking(message)
    if shown.excerpts:  # in a block of their own: an agent rewrites the last text block to show its state
        message.blocks.insert(0, TextBlock(text=f"{shown.excerpts}\n"))
    return message


def for_template(message: ChatMessage) -> ChatMessage:
    """The context engines fill in their variables wherever they stand, and have no escape."""
    for block in message.blocks:
        if isinstance(block, TextBlock):
            block.text = _TEMPLATE_VARIABLE.sub(r"{ \1 }", block.text)
    return message


def _read(message: ChatMessage) -> list[ThreadMessage]:
    if not isinstance(message, ChatMessage):
        raise InputError(f"A memory takes ChatMessage objects, not {type(message).__name__}.")
    role, text = message.role.value, message.content or ""
    is_plain = len(message.blocks) <= 1 and all(isinstance(block, TextBlock) for block in message.blocks)
    if role in ("user", "assistant") and is_plain and not message.additional_kwargs:
        own = ThreadMessage(role, text)
    else:
        form, attachments = form_of(message)
        own = revive(form, text)
        own.attachments = attachments
    if own.is_reply and (text == _NO_ANSWER or (not text and is_plain)):
        return []
    return _from_trace(text) if own.is_reply and text.startswith("Thought: ") and "\nAnswer: " in text else [own]


def _call(call: Any) -> Call:
    """A block's, or one that an integration keeps in its provider's shape."""
    call = call if isinstance(call, Mapping) else {}
    fields = {**call, **(call.get("function") or {})}

    def first(*keys: str) -> Any:
        return next(filter(None, map(fields.get, keys)), None)

    name = first("name", "tool_name") or ""
    arguments = arguments_text(first("tool_kwargs", "arguments", "input", "args") or {})
    return Call(first("tool_call_id", "id", "tool_id", "toolUseId") or name, name, arguments)


def _from_trace(trace: str) -> list[ThreadMessage]:
    """ReActAgent puts its whole reasoning as one message. What it did, observed and answered is worth keeping."""
    _, *parts = _ACTION.split(trace)
    said = []
    for number, (name, arguments, rest) in enumerate(zip(parts[::3], parts[1::3], parts[2::3], strict=True)):
        said.append(ThreadMessage("assistant", "", calls=[Call(str(number), name, arguments_text(arguments))]))
        said.append(ThreadMessage("tool", rest.rpartition("\nThought: ")[0] or rest, answers=[str(number)]))
    last = parts[-1].rpartition("\nThought: ")[2] if parts else trace
    return [*said, ThreadMessage("assistant", last.partition("\nAnswer: ")[2])]


def _leave_out_thinking(message: ChatMessage) -> None:
    """Gemini's signatures go by the position of their blocks, and it refuses a call without its own."""
    extras, thoughts = message.additional_kwargs, [isinstance(block, ThinkingBlock) for block in message.blocks]
    if signatures := extras.get("thought_signatures"):
        extras["thought_signatures"] = [each for at, each in enumerate(signatures) if thoughts[at : at + 1] != [True]]
    message.blocks = [block for block in message.blocks if not isinstance(block, ThinkingBlock)]
    message.additional_kwargs = {key: value for key, value in extras.items() if key not in ("thinking", *THINKING_KEYS)}
