"""Between LlamaIndex's messages and the core's utterances."""

import re
from collections.abc import Mapping
from typing import Any

from llama_index.core.base.llms.types import ChatMessage, MessageRole, TextBlock, ToolCallBlock
from pydantic_core import to_jsonable_python

from rawrag.conversation.utterances import ThreadMessage
from rawrag.errors import InputError

_ROLES = {"user": "user", "system": "system", "developer": "system", "tool": "tool", "function": "tool"}
_NO_ANSWER = "Empty Response"  # what an engine says, without asking its model, when its retriever finds nothing
_ACTION = re.compile(r"\nAction: ([^\n]*)\nAction Input: [^\n]*\nObservation: ")
_TEMPLATE_VARIABLE = re.compile(r"\{(query_str|context_str|context_msg|existing_answer)\}")


def to_utterances(message: ChatMessage) -> list[ThreadMessage]:
    if not isinstance(message, ChatMessage):
        raise InputError(f"A memory takes ChatMessage objects, not {type(message).__name__}.")
    role, text = _ROLES.get(message.role.value, "assistant"), message.content or ""
    utterance = _utterance(message)
    if role == "assistant" and not utterance.calls:
        if text == _NO_ANSWER or (not text and _is_plain(message)):
            return []
        if text.startswith("Thought: ") and "\nAnswer: " in text:
            return _from_trace(text)
    if role not in ("user", "assistant") or message.additional_kwargs or not _is_plain(message):
        utterance.form = _form(message)
    return [utterance]


def revive(form: dict[str, Any], text: str) -> ThreadMessage:
    utterance = _utterance(_built(form, text))
    utterance.form = form
    return utterance


def to_message(utterance: ThreadMessage) -> ChatMessage:
    """Always a new one, since agents change the messages that they are given."""
    if utterance.form:
        return _built(utterance.form, utterance.text)
    return ChatMessage(role=MessageRole(utterance.role), blocks=[TextBlock(text=utterance.text)])


def add_excerpts(message: ChatMessage, excerpts: str) -> None:
    """In a block of their own: an agent rewrites the last text block to show its state."""
    message.blocks.insert(0, TextBlock(text=f"{excerpts}\n"))


def for_template(message: ChatMessage) -> ChatMessage:
    """The context engines fill in their variables wherever they stand, and have no escape."""
    for block in message.blocks:
        if isinstance(block, TextBlock):
            block.text = _TEMPLATE_VARIABLE.sub(r"{ \1 }", block.text)
    return message


def _utterance(message: ChatMessage) -> ThreadMessage:
    utterance = ThreadMessage(_ROLES.get(message.role.value, "assistant"), message.content or "")
    extras = message.additional_kwargs
    if utterance.role == "tool":
        utterance.answers = extras.get("tool_call_id")
    elif utterance.role == "assistant":
        blocks = (block for block in message.blocks if isinstance(block, ToolCallBlock))
        calls = [(block.tool_call_id or block.tool_name, block.tool_name, block.tool_kwargs) for block in blocks]
        calls = calls or [_provider_call(call) for call in _plain_json(extras.get("tool_calls") or [])]
        utterance.calls = {id: name for id, name, _ in calls}
        utterance.arguments = " ".join(str(arguments) for *_, arguments in calls)
    return utterance


def _provider_call(call: Any) -> tuple[str, str, Any]:
    """Some integrations keep calls in their provider's shape."""
    call = call if isinstance(call, Mapping) else {}
    fields = {**call, **(call.get("function") or {})}
    name = fields.get("name") or fields.get("tool_name") or ""
    id = fields.get("id") or fields.get("tool_id") or fields.get("toolUseId") or name
    return id, name, fields.get("arguments") or fields.get("input") or fields.get("args") or fields.get("tool_kwargs")


def _from_trace(trace: str) -> list[ThreadMessage]:
    """ReActAgent puts its whole reasoning as one message. What it observed and answered is worth keeping."""
    _, *parts = _ACTION.split(trace)
    if not parts:
        return [ThreadMessage("assistant", trace.partition("\nAnswer: ")[2])]
    said = [
        ThreadMessage("tool", rest.rpartition("\nThought: ")[0] or rest, name=name)
        for name, rest in zip(parts[::2], parts[1::2], strict=True)
    ]
    return [*said, ThreadMessage("assistant", parts[-1].rpartition("\nThought: ")[2].partition("\nAnswer: ")[2])]


def _is_plain(message: ChatMessage) -> bool:
    return len(message.blocks) <= 1 and all(isinstance(block, TextBlock) for block in message.blocks)


def _form(message: ChatMessage) -> dict[str, Any]:
    """Text blocks hold only their lengths, since the text is stored once, as the message's content."""
    blocks = [
        {"block_type": "text", "length": len(block.text)}
        if isinstance(block, TextBlock)
        else block.model_dump(mode="json", exclude_none=True, fallback=str)
        for block in message.blocks
    ]
    return {"role": message.role.value, "blocks": blocks, "extras": _plain_json(message.additional_kwargs)}


def _built(form: dict[str, Any], text: str) -> ChatMessage:
    blocks, at = [], 0
    for block in form["blocks"]:
        if block["block_type"] == "text":
            block, at = {"block_type": "text", "text": text[at : at + block["length"]]}, at + block["length"] + 1
        blocks.append(block)
    message = ChatMessage.model_validate({"role": form["role"], "blocks": blocks})
    if (message.content or "") != text:  # it has been replaced in the store
        message.blocks = [TextBlock(text=text), *(each for each in message.blocks if not isinstance(each, TextBlock))]
    message.additional_kwargs = _plain_json(form["extras"])
    return message


def _plain_json(value: object) -> Any:
    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", serialize_unknown=True)
