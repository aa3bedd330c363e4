"""One call of a chat model, with memory: its request, a second try if that was too long, and how it went."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.tools import BaseTool

from langchain_rawrag.messages import to_request
from langchain_rawrag.runs import Run
from langchain_rawrag.tracing import trace
from rawrag.conversation.conversation import Conversation
from rawrag.conversation.recording import Rules
from rawrag.conversation.requests import Circumstances
from rawrag.conversation.thread import ThreadMessage
from rawrag.write import races

R = TypeVar("R")


@dataclass
class ModelCall:
    run: Run
    conversation: Conversation
    thread: Sequence[ThreadMessage]
    start: int
    rules: Rules
    around: Circumstances

    def request(self, overflowed: bool = False) -> list[BaseMessage]:
        around = replace(self.around, overflowed=overflowed)
        prompt = self.conversation.prepare(self.thread, self.start, self.rules, around)
        trace(prompt.recall, self.run.config)
        return to_request(prompt.shown)

    def send(self, ask: Callable[[list[Any]], R]) -> R:
        try:
            return ask(self.request())
        except ContextOverflowError:
            return ask(self.request(overflowed=True))

    async def asend(self, ask: Callable[[list[Any]], Awaitable[R]]) -> R:
        try:
            return await ask(await races.in_a_thread(self.request))
        except ContextOverflowError:
            return await ask(await races.in_a_thread(self.request, overflowed=True))


class Outcome(BaseCallbackHandler):
    """What the model itself last did, whatever a parser or other middleware made of that."""

    run_inline = True
    ignore_chain = ignore_retriever = ignore_agent = ignore_chat_model = True

    def __init__(self) -> None:
        self.reply: BaseMessage | None = None
        self.failed = False

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        first = next((each for generations in response.generations for each in generations), None)
        self.reply, self.failed = getattr(first, "message", None), False

    def on_llm_error(self, error: BaseException, **kwargs: Any) -> None:
        self.reply, self.failed = None, True


def circumstances(model: object, system: BaseMessage | None, tools: Iterable[object]) -> Circumstances:
    named = [(tool.name, tool.description, tool.args) if isinstance(tool, BaseTool) else tool for tool in tools]
    window = (getattr(model, "profile", None) or {}).get("max_input_tokens")
    return Circumstances(repr([system and str(system.text), named]), window)
