"""A conversation of a ChatGPT export. The format is not documented, so whatever is unknown is skipped and counted."""

import re
from collections.abc import Iterator

from rawrag.transfer.formats.fields import EDITED_AWAY, NO_TEXT, OTHER_BLOCKS, Fields, branch, date_of
from rawrag.transfer.summary import Summary

_SAID = {"text", "multimodal_text", "code", "execution_output"}
_WORKINGS = re.compile(r"thoughts|reasoning_recap|tether_.*|sonic_webpage|system_error|.*_editable_context")
_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201|【[\\d:]+†[^【】]*】")


def read(conversation: Fields, summary: Summary) -> Iterator[Fields]:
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
    for key in shown:
        message, date = messages[key], dates.get(key, date)
        if reason := _reason_to_skip(message):
            summary.skipped[reason] += 1
        elif not (text := _text(message, summary)).strip():
            summary.skipped[NO_TEXT] += 1
        else:
            yield {
                "role": message["author"]["role"],
                "name": message["author"].get("name"),
                "content": text,
                "id": key,
                "created_at": date,
                "session_id": conversation.get("id") or conversation.get("conversation_id"),
                "metadata": {"title": conversation["title"]} if conversation.get("title") else None,
            }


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
    text = "\n".join(filter(None, texts))
    return text if message["author"]["role"] == "user" else _CITATION.sub("", text)
