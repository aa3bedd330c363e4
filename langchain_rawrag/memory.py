"""Long-term memory for chains and `AgentExecutor`."""

import uuid
from typing import Any

from langchain_classic.base_memory import BaseMemory
from langchain_core.callbacks import Callbacks
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, get_buffer_string
from langchain_core.runnables import ensure_config
from pydantic import Field, PrivateAttr

from langchain_rawrag.calls import circumstances
from langchain_rawrag.messages import to_thread
from langchain_rawrag.tracing import trace
from rawrag.conversation.chat_format import arguments_text
from rawrag.conversation.requests import Circumstances
from rawrag.conversation.session import Session
from rawrag.conversation.settings import Settings, Store
from rawrag.conversation.thread import FORGET_TOOL, Call, Shown, ThreadMessage, last_question
from rawrag.conversation.tools import forget_calls
from rawrag.errors import InputError
from rawrag.messages import text_of
from rawrag.write import races

_INPUTS = ("input", "question", "human_input", "query")
_OUTPUTS = ("output", "answer", "response", "text", "result")


class RawRAGMemory(BaseMemory):
    """Takes the place of `ConversationBufferMemory` and its kin. `clear` empties the window, and erases nothing.

    Args:
        store: A file path, a postgresql:// URL or a `Memory`. Default: $RAWRAG_STORE.
        user_id: Whose memory it is.
        session_id: The same one carries a conversation on. Without one, each object is a new session.
        chat_memory: A history to bring along. It is read once, and never written to.
        k: The same as `recent_turns`.
        max_token_limit: The same as `recent_tokens`.
        llm: Never called. Half of its context window is the default of `recent_tokens`.
        **options: The fields below, and the options of `Memory.conversation`.
    """

    memory_key: str = "history"
    input_key: str | None = None
    output_key: str | None = None
    return_messages: bool = False
    human_prefix: str = "Human"
    ai_prefix: str = "AI"
    callbacks: Callbacks = Field(default=None, exclude=True)
    """A chain loads its memory before its own run begins, so the chain's callbacks don't reach it."""

    _session: Session = PrivateAttr()
    _around: Circumstances = PrivateAttr()

    def __init__(
        self,
        store: Store | None = None,
        *,
        user_id: str | None = None,
        session_id: str | None = None,
        chat_memory: Any = None,
        k: int | None = None,
        max_token_limit: int | None = None,
        llm: object = None,
        **options: Any,
    ) -> None:
        fields = {name: options.pop(name) for name in type(self).model_fields if name in options}
        super().__init__(**fields)
        limits = {"recent_turns": k, "recent_tokens": max_token_limit}
        settings = Settings.of(store, {name: limit for name, limit in limits.items() if limit is not None} | options)
        self._session = Session(settings, user_id, session_id)
        self._around = circumstances(llm, None, ())
        if chat_memory is not None:
            self._session.set(to_thread(chat_memory.messages), only_if_new=True)

    @property
    def user_id(self) -> str:
        return self._session.scope.user_id

    @property
    def session_id(self) -> str:
        return self._session.scope.session_id

    @property
    def memory_variables(self) -> list[str]:
        return [self.memory_key]

    @property
    def buffer(self) -> str | list[BaseMessage]:
        """The conversation since the last `clear`, without excerpts."""
        return self.buffer_as_messages if self.return_messages else self.buffer_as_str

    @property
    def buffer_as_messages(self) -> list[BaseMessage]:
        return [said for message in self._session.everything() for said in _words(Shown(message))]

    @property
    def buffer_as_str(self) -> str:
        return get_buffer_string(self.buffer_as_messages, self.human_prefix, self.ai_prefix)

    def load_memory_variables(self, inputs: dict[str, Any]) -> dict[str, Any]:
        forget_calls.set([])
        return self._variables(inputs)

    async def aload_memory_variables(self, inputs: dict[str, Any]) -> dict[str, Any]:
        forget_calls.set([])  # in the chain's own context, which its tools inherit
        return await races.in_a_thread(self._variables, inputs)

    def _variables(self, inputs: dict[str, Any]) -> dict[str, Any]:
        question = self._question(inputs) if self._own(inputs) else None
        prompt = self._session.prompt(question, self._around)
        trace(prompt.recall, ensure_config(), self.callbacks)
        asked = None if question is None else last_question([each.message for each in prompt.shown])
        # Excerpts stand before their question, by themselves, since the chain adds the open question itself.
        pieces: list[str | BaseMessage] = []
        for each in prompt.shown:
            pieces += [each.excerpts] * bool(each.excerpts)
            if each.message is asked:
                break
            pieces += _words(each)
        if len(prompt.shown) == 1 and prompt.record and not prompt.record.given.excerpts:
            pieces = []  # chains test for an empty history, and would spend a call of the model on the date alone
        if self.return_messages:
            return {self.memory_key: [HumanMessage(each) if isinstance(each, str) else each for each in pieces]}
        prefixes = self.human_prefix, self.ai_prefix
        lines = (each if isinstance(each, str) else get_buffer_string([each], *prefixes) for each in pieces)
        return {self.memory_key: "\n".join(lines)}

    def save_context(self, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
        steps = [(action.tool, action.tool_input, result) for action, result in outputs.get("intermediate_steps") or ()]
        if (calls := forget_calls.get()) and self.user_id in calls:  # a chain may not show its steps
            calls.clear()
            steps.append((FORGET_TOOL, None, ""))
        turn = [ThreadMessage("user", self._question(inputs))]
        for tool, arguments, result in steps:
            call = Call(uuid.uuid4().hex, tool, arguments_text(arguments))
            turn += [
                ThreadMessage("assistant", "", calls=[call]),
                ThreadMessage("tool", str(result), answers=[call.id]),
            ]
        answer = _choose(outputs, self.output_key, _OUTPUTS, "output_key")
        self._session.put([*turn, ThreadMessage("assistant", answer)])

    async def asave_context(self, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
        await races.in_a_thread(self.save_context, inputs, outputs)

    def clear(self) -> None:
        self._session.set([])

    def _own(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in inputs.items() if key not in (self.memory_key, "stop")}

    def _question(self, inputs: dict[str, Any]) -> str:
        return _choose(self._own(inputs), self.input_key, _INPUTS, "input_key")


def _words(shown: Shown) -> list[BaseMessage]:
    """Chains know only what the user and the assistant said."""
    kind = {"user": HumanMessage, "assistant": AIMessage}.get(shown.message.role)
    text = shown.message.text if shown.text is None else shown.text
    return [kind(text)] if kind and text else []


def _choose(values: dict[str, Any], key: str | None, usual: tuple[str, ...], option: str) -> str:
    """The text under the given key, the only key, or a usual one."""
    key = key or (next(iter(values)) if len(values) == 1 else next((each for each in usual if each in values), None))
    if key is None or key not in values:
        raise InputError(f"Can't tell which of {sorted(values)} to remember. Pass {option}= with one of them.")
    value = values[key]
    if isinstance(value, list) and value and isinstance(value[-1], BaseMessage):
        value = value[-1]
    try:
        return str(value.text) if isinstance(value, BaseMessage) else text_of(value)
    except InputError:  # a parser's output
        return str(value)
