"""A conversation of a ChatGPT export. The format is not documented, so whatever is unknown is skipped and counted."""

import re
from collections.abc import Iterator

from rawrag.text.roles import CUSTOM_INSTRUCTIONS
from rawrag.transfer.formats import chatgpt_markup
from rawrag.transfer.formats.fields import (
    EDITED_AWAY,
    NO_TEXT,
    OLD_TEXT,
    ONCE,
    OTHER_BLOCKS,
    Fields,
    branch,
    date_of,
    fact,
    never_earlier,
)
from rawrag.transfer.summary import Summary

_SAID = {"text", "multimodal_text", "code", "execution_output"}
_WORKINGS = re.compile(r"thoughts|reasoning_recap|tether_.*|sonic_webpage|system_error|.*_editable_context")
_SETTINGS = {"user_profile": "about_user_message", "user_instructions": "about_model_message"}


def read(conversation: Fields, summary: Summary) -> Iterator[Fields]:
    return never_earlier(_branch(conversation, summary))


def _branch(conversation: Fields, summary: Summary) -> Iterator[Fields]:
    nodes = conversation["mapping"] or {}
    messages = {key: node["message"] for key, node in nodes.items() if node.get("message")}
    if conversation.get("is_do_not_remember"):
        summary.skipped["in a chat marked as not to be remembered"] += len(messages)
        return
    dates = {key: date for key, message in messages.items() if (date := date_of(message.get("create_time") or None))}
    parents = {key: node.get("parent") for key, node in nodes.items()}
    path = branch(parents, conversation.get("current_node"), _latest_times(parents, dates))
    shown = [key for key in path if key in messages]
    summary.skipped[EDITED_AWAY] += len(messages) - len(shown)
    date = date_of(conversation.get("create_time") or None) or min(dates.values(), default=None)
    chat = {
        "session_id": conversation.get("id") or conversation.get("conversation_id"),
        "metadata": {"title": conversation["title"]} if conversation.get("title") else None,
    }
    for key in shown:
        date = dates.get(key, date)
        for fields in _read(key, messages[key], summary):
            yield chat | {"id": key, "created_at": date} | fields


def _read(key: str, message: Fields, summary: Summary) -> Iterator[Fields]:
    if settings := _custom_instructions(message):
        for name, text in settings.items():  # they belong to no one chat
            own = {"id": f"{key}#{name}", "session_id": None, "metadata": None}
            yield own | {"role": CUSTOM_INSTRUCTIONS, "content": text, OLD_TEXT: None, ONCE: True}
    elif message.get("recipient") == "bio" and (text := _text(message, summary).strip()):
        yield fact(chatgpt_markup.readable(text), "ChatGPT") | {OLD_TEXT: None, ONCE: True}
    elif reason := _reason_to_skip(message):
        summary.skipped[reason] += 1
    else:
        yield _said(message, summary)


def _said(message: Fields, summary: Summary) -> Fields:
    role, text = message["author"]["role"], _text(message, summary)
    text, old = (text, text) if role == "user" else (chatgpt_markup.readable(text), chatgpt_markup.without_marked(text))
    is_notice = role == "tool" and (message.get("content") or {}).get("content_type") != "execution_output"
    if is_skipped := is_notice or not text.strip():
        summary.skipped["tools' notices and reasoning" if is_notice else NO_TEXT] += 1
    content, name = None if is_skipped else text, message["author"].get("name")
    return {"role": role, "name": name, "content": content, OLD_TEXT: old if old.strip() else None}


def _custom_instructions(message: Fields) -> dict[str, str]:
    """As the user typed them. The content has them too, fenced in after ChatGPT's own directions to its model."""
    typed = (message.get("metadata") or {}).get("user_context_message_data") or {}
    found = {}
    for name, typed_name in _SETTINGS.items():
        wrapped = (message.get("content") or {}).get(name) or ""
        if text := (typed.get(typed_name) or wrapped.partition("```")[2].rpartition("```")[0] or wrapped).strip():
            found[name] = text
    return found


def _latest_times(parents: Fields, dates: Fields) -> dict[str, float]:
    """A node without a time takes its parent's."""
    found = ((key, dates.get(key) or dates.get(parent)) for key, parent in parents.items())
    return {key: date.timestamp() for key, date in found if date}


def _reason_to_skip(message: Fields) -> str | None:
    kind = (message.get("content") or {}).get("content_type", "text")
    if (message.get("metadata") or {}).get("is_visually_hidden_from_conversation"):
        return "hidden from the conversation"
    if (message.get("recipient") or "all") != "all":
        return "tool calls"
    if kind not in _SAID:
        return "reasoning, browsing, errors and settings" if _WORKINGS.fullmatch(kind) else "of an unknown content type"
    return None


def _text(message: Fields, summary: Summary) -> str:
    content = message.get("content") or {}
    texts = []
    for part in content.get("parts") or [content.get("text") or ""]:
        if isinstance(part, dict) and part.get("content_type") == "audio_transcription":
            part = part.get("text")
        if isinstance(part, str):
            texts.append(part)
        else:
            summary.left_out[OTHER_BLOCKS] += 1
    return "\n".join(filter(None, texts))
