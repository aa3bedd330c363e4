"""Reads and rewrites a message's content blocks, in the shapes of OpenAI, Anthropic and LangChain."""

import base64
import binascii
import json
from collections.abc import Mapping, Sequence
from typing import Any

from rawrag.conversation.thread import Attachment, Shown, ThreadMessage
from rawrag.text.digests import digest

IMAGE_TOKENS = 1000  # providers charge from 85 to about 1,600
PAGE_TOKENS, PAGE_BYTES = 2000, 60_000  # a document's page is sent as text and as an image

_TEXT = ("text", "input_text", "output_text")
_THINKING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
_IMAGES = ("image", "image_url", "input_image")
_FILES = ("file", "input_file", "document", "audio", "input_audio", "video", "media")
_CALLS = ("tool_use", "tool_call", "function_call", "tool_result")  # which are counted as calls and as text


def fields_of(block: Any) -> Mapping[str, Any]:
    """Of a dict, a string, or an SDK's object."""
    if isinstance(block, str):
        return {"type": "text", "text": block}
    return block if isinstance(block, Mapping) else block.model_dump(exclude_none=True)


def is_text(block: Mapping[str, Any]) -> bool:
    return block.get("type", "text") in _TEXT and isinstance(block.get("text"), str)


def read_blocks(message: ThreadMessage, blocks: Sequence[Mapping[str, Any]], *extras: object) -> ThreadMessage:
    """Notes what the message holds besides its words. `extras` are sent too, outside the blocks."""
    # A cache's breakpoint moves with every request, and is no part of the prefix.
    others = [{k: v for k, v in block.items() if k != "cache_control"} for block in blocks if not is_text(block)]
    if message.role == "user":
        message.attachments = list(filter(None, map(_attachment, others)))
    message.other_tokens = sum(
        block_tokens(block) for block in others if not (message.attachments and _attachment(block))
    )
    message.shape = digest(repr([others, *extras])) if others or any(extras) else 0
    return message


def rewritten(content: Any, shown: Shown) -> Any:
    """The content as it is to be sent. The thread's own is left as it is."""
    if isinstance(content, str) or content is None:
        text = content if shown.text is None else shown.text
        return f"{shown.excerpts}\n\n{text or ''}" if shown.excerpts else text
    blocks = list(content)
    if shown.text is not None:
        blocks = _with_text(blocks, shown.text)
    if shown.unbound and any(map(_is_thinking, blocks)):
        blocks = [_without_item_id(block) for block in blocks if not _is_thinking(block)]
    return [{"type": "text", "text": shown.excerpts}, *blocks] if shown.excerpts else blocks


def _with_text(blocks: list[Any], text: str) -> list[Any]:
    if results := [fields_of(block) for block in blocks if fields_of(block).get("type") == "tool_result"]:
        return [{**block, "content": "" if at else text} for at, block in enumerate(results)]
    rest = [block for block in blocks if not is_text(fields_of(block)) and not _attachment(fields_of(block))]
    return [*([{"type": "text", "text": text}] if text else []), *rest]


def _is_thinking(block: Any) -> bool:
    own = fields_of(block)
    inner = own.get("value") if own.get("type") == "non_standard" else own  # as LangChain wraps what it doesn't know
    return isinstance(inner, Mapping) and inner.get("type") in _THINKING


def _without_item_id(block: Any) -> Any:
    """OpenAI refuses an item that it knows by its id, if the reasoning that led to it is missing."""
    if isinstance(block, Mapping) and str(block.get("id")).startswith(("msg_", "fc_")):
        return {key: value for key, value in block.items() if key != "id"}
    return block


def _attachment(block: Mapping[str, Any]) -> Attachment | None:
    """A document of plain text."""
    if block.get("type") not in ("text-plain", *_FILES):
        return None
    inner = block.get("source") or block.get("file")
    own = {**block, **inner} if isinstance(inner, Mapping) else block
    name, data = own.get("title") or own.get("filename"), own.get("base64") or own.get("data") or own.get("file_data")
    if isinstance(text := own.get("text") or ("text" in (own["type"], own.get("source_type")) and data), str):
        return Attachment(name, text)
    kind = own.get("mime_type") or own.get("media_type") or ""
    if isinstance(data, str) and (kind.startswith("text/") or data.startswith("data:text/")):
        try:
            return Attachment(name, base64.b64decode(data.rpartition(",")[2]).decode(errors="replace"))
        except (binascii.Error, ValueError):
            return None
    return None


def block_tokens(block: Mapping[str, Any]) -> int:
    if (kind := block.get("type")) in _IMAGES:
        return IMAGE_TOKENS
    if kind in _CALLS:
        return 0
    size = len(json.dumps(block, default=str))
    return PAGE_TOKENS * (1 + size * 3 // 4 // PAGE_BYTES) if kind in _FILES else size // 4
