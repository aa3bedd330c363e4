"""Stores a file's message in the parts that a drop-in would, so that either knows what the other has stored."""

from collections.abc import Iterator, Sequence
from typing import Any

from rawrag.conversation.chat_format import arguments_text, to_thread
from rawrag.conversation.parts import parts_of
from rawrag.conversation.thread import Call, ThreadMessage, is_ours
from rawrag.messages import ATTACHMENT, CALL
from rawrag.presets import TEMPLATE
from rawrag.transfer.formats.fields import NO_TEXT, OLD_ROLE, OLD_TEXT, Fields
from rawrag.transfer.summary import Summary

INSTRUCTIONS = "system prompts and summaries"


def thread_message(role: str, content: Any, calls: Sequence[Fields] | None, answers: str | None) -> ThreadMessage:
    if isinstance(content, str):
        message = ThreadMessage(role, content)
    else:
        [message] = to_thread([{"role": "user" if role == "user" else "assistant", "content": content}])
        message.role = "tool" if message.answers else role
    # LangChain lists a call both in its own way and among the provider's blocks.
    message.calls, message.answers = list(map(_call, calls or ())) or message.calls, message.answers or [answers]
    return message


def _call(call: Fields) -> Call:
    """In the shape of OpenAI, LangChain or LlamaIndex."""
    own = call | (call.get("function") or call.get("custom") or {})
    id, name = (
        next(filter(None, map(own.get, keys)), "")
        for keys in (("call_id", "tool_call_id", "id"), ("name", "tool_name"))
    )
    arguments = next((own[key] for key in ("arguments", "args", "tool_kwargs", "input") if key in own), None)
    return Call(id, name, arguments_text(arguments))


class Splitter:
    """For one document, whose results name their tools only by the ids of earlier calls."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self._unanswered: dict[str | None, str] = {}

    def split(self, message: ThreadMessage, fields: Fields) -> Iterator[Fields]:
        """Its words, attachments and calls. `fields` are the message's own, with the text that 0.1.0 took of it."""
        message.id, message.name = fields.get("id"), fields.get("name")
        self._unanswered.update((call.id, call.name) for call in message.calls)
        if message.role == "tool":
            called = [self._unanswered.pop(id) for id in message.answers if id in self._unanswered]
            message.name = next(filter(is_ours, called), message.name or next(iter(called), None))
            message.recalled = message.recalled or is_ours(message.name)
        parts = parts_of(message, TEMPLATE)
        if not parts:
            reason = "what rawrag's own tools recalled" if message.recalled else NO_TEXT
            self.summary.skipped[INSTRUCTIONS if message.role == "system" else reason] += 1
        if not parts or parts[0].role != message.role:
            yield fields | {"content": None, OLD_TEXT: fields["content"]}
        for part in parts:
            is_added = part.role in (CALL, ATTACHMENT) and part.role != message.role
            own = {"role": part.role, "content": part.text, "name": part.name, "id": part.id, OLD_ROLE: fields["role"]}
            yield fields | own | {OLD_TEXT: None if is_added else fields["content"]}
