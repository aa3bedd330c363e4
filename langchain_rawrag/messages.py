"""Between LangChain's messages and a thread's."""

from collections.abc import Iterable

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, FunctionMessage, HumanMessage, ToolMessage

from rawrag.conversation.chat_format import THINKING_KEYS, arguments_text
from rawrag.conversation.content import fields_of, read_blocks, rewritten
from rawrag.conversation.thread import Call, Shown, ThreadMessage
from rawrag.messages import KINDS

_BOUND_KEYS = ("reasoning", *THINKING_KEYS)  # among a message's additional_kwargs


def to_thread(messages: Iterable[BaseMessage]) -> list[ThreadMessage]:
    return list(map(_read, messages))


def to_request(prompt: Iterable[Shown]) -> list[BaseMessage]:
    """What differs from the thread is a copy, so that no excerpt reaches a checkpoint."""
    messages = map(_written, prompt)
    return [each for each in messages if each.content != [] or not isinstance(each, AIMessage) or each.tool_calls]


def _read(message: BaseMessage) -> ThreadMessage:
    content = message.content
    text = content if isinstance(content, str) else str(message.text)
    own = ThreadMessage(role_of(message), text, message.id, message.name, original=message)
    if own.role == "assistant" and isinstance(message, AIMessage):
        own.calls = [
            Call(call["id"] or "", call["name"] or "", arguments_text(call["args"]))
            for call in (*message.tool_calls, *message.invalid_tool_calls)
        ]
    elif own.role == "tool":
        own.answers = [getattr(message, "tool_call_id", None)]
    if isinstance(content, str) and not own.calls:
        return own
    return read_blocks(own, [] if isinstance(content, str) else list(map(fields_of, content)), own.calls)


def _written(shown: Shown) -> BaseMessage:
    message: BaseMessage = shown.message.original
    update: dict[str, object] = {}
    if (shown.excerpts or shown.text is not None or shown.unbound) and (
        content := rewritten(message.content, shown)
    ) != message.content:
        update["content"] = content
    if shown.unbound and any(key in message.additional_kwargs for key in _BOUND_KEYS):
        update["additional_kwargs"] = _without(message.additional_kwargs, *_BOUND_KEYS)
    # By this id, ChatOpenAI would chain the request to OpenAI's own copy of the thread.
    if shown.unbound and str(message.response_metadata.get("id")).startswith("resp_"):
        update["response_metadata"] = _without(message.response_metadata, "id")
    return message.model_copy(update=update) if update else message


def _without(fields: dict[str, object], *keys: str) -> dict[str, object]:
    return {key: value for key, value in fields.items() if key not in keys}


def role_of(message: BaseMessage) -> str:
    if message.additional_kwargs.get("lc_source") == "summarization":
        return "system"
    if message.type == "human" or (message.type != "ai" and isinstance(message, HumanMessage)):  # the type is quicker
        return "user"
    if isinstance(message, AIMessage):
        return "assistant"
    if isinstance(message, ToolMessage | FunctionMessage):
        return "tool"
    return KINDS.get(message.role.lower(), "system") if isinstance(message, ChatMessage) else "system"
