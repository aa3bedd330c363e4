"""Between LangChain's messages and the core's utterances."""

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, FunctionMessage, HumanMessage, ToolMessage

from rawrag.conversation.utterances import ThreadMessage
from rawrag.messages import KINDS, text_of


def to_utterance(message: BaseMessage) -> ThreadMessage:
    utterance = ThreadMessage(_role(message), text_of(message.content), message.id, message.name, original=message)
    if isinstance(message, AIMessage) and (calls := [*message.tool_calls, *message.invalid_tool_calls]):
        utterance.calls = {call["id"] or "": call["name"] or "" for call in calls}
        utterance.arguments = " ".join(str(call["args"]) for call in calls)
    elif isinstance(message, ToolMessage):
        utterance.answers = message.tool_call_id
    return utterance


def to_message(utterance: ThreadMessage) -> BaseMessage:
    """For chains, which know only words."""
    return (HumanMessage if utterance.role == "user" else AIMessage)(utterance.text)


def with_excerpts(message: BaseMessage, excerpts: str) -> BaseMessage:
    """A copy, so that the excerpts never reach a checkpoint."""
    if isinstance(message.content, str):
        return message.model_copy(update={"content": f"{excerpts}\n\n{message.content}"})
    return message.model_copy(update={"content": [{"type": "text", "text": excerpts}, *message.content]})


def _role(message: BaseMessage) -> str:
    if message.additional_kwargs.get("lc_source") == "summarization":
        return "system"
    if isinstance(message, HumanMessage):
        return "user"
    if isinstance(message, AIMessage):
        return "assistant"
    if isinstance(message, ToolMessage | FunctionMessage):
        return "tool"
    return KINDS.get(message.role.lower(), "system") if isinstance(message, ChatMessage) else "system"
