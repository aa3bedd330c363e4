"""What it takes, besides its text, to build a LlamaIndex message again. It is kept as JSON."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from llama_index.core.base.llms.types import ChatMessage, DocumentBlock, TextBlock, ThinkingBlock
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from rawrag.conversation.thread import Attachment

Form = dict[str, Any]

_BYTES = "rawrag_bytes"  # such as Gemini's signatures


def form_of(message: ChatMessage) -> tuple[Form, list[Attachment]]:
    """Words and attached texts are left out, since each is stored once, as a row's content."""
    blocks, attachments = [], []
    for block in message.blocks:
        if isinstance(block, TextBlock):
            blocks.append({"block_type": "text", "length": len(block.text)})
        elif _is_text_document(block) and isinstance(block, DocumentBlock):
            blocks.append(
                {"block_type": "attachment", "title": block.title, "document_mimetype": block.document_mimetype}
            )
            attachments.append(Attachment(block.title, block.resolve_document().read().decode(errors="replace")))
        elif isinstance(block, ThinkingBlock):
            blocks.append(to_json(block.model_dump(exclude_none=True)))
        else:
            blocks.append(block.model_dump(mode="json", exclude_none=True, fallback=str))
    return {"role": message.role.value, "blocks": blocks, "extras": to_json(message.additional_kwargs)}, attachments


def built(form: Form, text: str, attachments: Sequence[Attachment] = ()) -> ChatMessage:
    blocks, at, attached = [], 0, iter(attachments)
    for block in _from_json(form["blocks"]):
        if block["block_type"] == "text":
            block, at = {"block_type": "text", "text": text[at : at + block["length"]]}, at + block["length"] + 1
        elif block["block_type"] == "attachment":
            data = next(attached, Attachment(None, "")).text.encode(errors="replace")
            block = data and block | {"block_type": "document", "data": base64.b64encode(data)}
        blocks += [block] * bool(block)
    message = ChatMessage.model_validate({"role": form["role"], "blocks": blocks})
    if (message.content or "") != text:  # it has been replaced in the store
        others = [each for each in message.blocks if not isinstance(each, TextBlock)]
        thoughts = sum(isinstance(each, ThinkingBlock) for each in others)
        message.blocks = [*others[:thoughts], *[TextBlock(text=text)] * bool(text), *others[thoughts:]]
    message.additional_kwargs = _from_json(form["extras"])
    return message


def to_json(value: object) -> Any:
    if isinstance(value, bytes):
        return {_BYTES: base64.b64encode(value).decode()}
    if isinstance(value, BaseModel):
        return to_json(value.model_dump())
    if isinstance(value, Mapping):
        return {str(key): to_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(to_json, value))
    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", serialize_unknown=True)


def _from_json(value: Any) -> Any:
    if isinstance(value, dict):
        if value.keys() == {_BYTES}:
            return base64.b64decode(value[_BYTES])
        return {key: _from_json(each) for key, each in value.items()}
    return list(map(_from_json, value)) if isinstance(value, list) else value


def _is_text_document(block: object) -> bool:
    """One that names a path or an address stays a reference."""
    return isinstance(block, DocumentBlock) and bool(block.data) and (block.document_mimetype or "").startswith("text/")
