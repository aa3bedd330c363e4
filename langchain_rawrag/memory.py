"""Long-term memory for chains and `AgentExecutor`."""

import asyncio
from typing import Any

from langchain_classic.base_memory import BaseMemory
from langchain_core.callbacks import Callbacks
from langchain_core.messages import BaseMessage, HumanMessage, get_buffer_string
from pydantic import Field, PrivateAttr

from langchain_rawrag.messages import to_message, to_utterance
from langchain_rawrag.tracing import trace
from rawrag.conversation.session import Session
from rawrag.conversation.settings import Settings, Store
from rawrag.conversation.tools import forget_calls
from rawrag.conversation.utterances import ThreadMessage
from rawrag.errors import InputError
from rawrag.messages import text_of

_INPUTS = ("input", "question", "human_input", "query")
_OUTPUTS = ("output", "answer", "response", "text", "result")


class RawRAGMemory(BaseMemory):
    """Takes the place of `ConversationBufferMemory` and its kin. `clear` empties the window, and erases nothing."""

    memory_key: str = "history"
    input_key: str | None = None
    output_key: str | None = None
    return_messages: bool = False
    human_prefix: str = "Human"
    ai_prefix: str = "AI"
    callbacks: Callbacks = Field(default=None, exclude=True)
    """A chain loads its memory before its own run begins, so the chain's callbacks don't reach it."""

    _session: Session = PrivateAttr()

    def __init__(
        self,
        store: Store | None = None,
        *,
        user_id: str | None = None,
        session_id: str | None = None,
        chat_memory: Any = None,
        k: int | None = None,
        max_token_limit: int | None = None,
        llm: object = None,  # the memories that summarise or count with one were given it
        **options: Any,
    ) -> None:
        fields = {name: options.pop(name) for name in type(self).model_fields if name in options}
        super().__init__(**fields)
        limits = {"recent_turns": k, "recent_tokens": max_token_limit}
        link = Settings.of(store, {name: limit for name, limit in limits.items() if limit is not None} | options)
        self._session = Session(link, user_id, session_id)
        if chat_memory is not None:
            self._session.set([to_utterance(message) for message in chat_memory.messages], only_if_new=True)

    @property
    def user_id(self) -> str:
        return self._session.user_id

    @property
    def session_id(self) -> str:
        return self._session.id

    @property
    def memory_variables(self) -> list[str]:
        return [self.memory_key]

    @property
    def buffer(self) -> str | list[BaseMessage]:
        """The conversation since the last `clear`, without excerpts."""
        return self.buffer_as_messages if self.return_messages else self.buffer_as_str

    @property
    def buffer_as_messages(self) -> list[BaseMessage]:
        return _words(self._session.everything())

    @property
    def buffer_as_str(self) -> str:
        return get_buffer_string(self.buffer_as_messages, self.human_prefix, self.ai_prefix)

    def load_memory_variables(self, inputs: dict[str, Any]) -> dict[str, Any]:
        forget_calls.set([])
        return self._variables(inputs)

    async def aload_memory_variables(self, inputs: dict[str, Any]) -> dict[str, Any]:
        forget_calls.set([])  # in the chain's own context, which its tools inherit
        return await asyncio.to_thread(self._variables, inputs)

    def _variables(self, inputs: dict[str, Any]) -> dict[str, Any]:
        prompt = self._session.prompt(self._question(inputs) if self._own(inputs) else None)
        trace(prompt.recalled, self.callbacks)
        messages, excerpts = _words(prompt.utterances), prompt.recalled.context.text
        if self.return_messages:
            return {self.memory_key: [*messages, HumanMessage(excerpts)] if excerpts else messages}
        recent = get_buffer_string(messages, self.human_prefix, self.ai_prefix)
        return {self.memory_key: "\n".join(filter(None, [excerpts, recent]))}

    def save_context(self, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
        if (calls := forget_calls.get()) and self.user_id in calls:  # the request names the fact again
            calls.clear()
            return
        turn = [ThreadMessage("user", self._question(inputs))]
        for number, (action, result) in enumerate(outputs.get("intermediate_steps") or ()):
            turn.append(ThreadMessage("assistant", "", calls={str(number): action.tool}))
            turn.append(ThreadMessage("tool", str(result), answers=str(number)))
        answer = _choose(outputs, self.output_key, _OUTPUTS, "output_key")
        self._session.put([*turn, ThreadMessage("assistant", answer)])

    def clear(self) -> None:
        self._session.set([])

    def _own(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in inputs.items() if key not in (self.memory_key, "stop")}

    def _question(self, inputs: dict[str, Any]) -> str:
        return _choose(self._own(inputs), self.input_key, _INPUTS, "input_key")


def _words(utterances: list[ThreadMessage]) -> list[BaseMessage]:
    return [to_message(each) for each in utterances if each.role in ("user", "assistant") and each.text]


def _choose(values: dict[str, Any], key: str | None, usual: tuple[str, ...], option: str) -> str:
    """The text under the given key, the only key, or a usual one."""
    key = key or (next(iter(values)) if len(values) == 1 else next((each for each in usual if each in values), None))
    if key is None or key not in values:
        raise InputError(f"Can't tell which of {sorted(values)} to remember. Pass {option}= with one of them.")
    value = values[key]
    if isinstance(value, list) and value and isinstance(value[-1], BaseMessage):
        value = value[-1]
    try:
        return text_of(value.content if isinstance(value, BaseMessage) else value)
    except InputError:  # a parser's output
        return str(value)
