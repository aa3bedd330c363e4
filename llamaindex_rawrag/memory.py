"""Long-term memory for LlamaIndex's chat engines and agents."""

import math
from typing import Any, Self

from llama_index.core.async_utils import asyncio_run
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.llms import LLM
from llama_index.core.memory import BaseMemory
from pydantic import PrivateAttr, SerializationInfo, SerializerFunctionWrapHandler, model_serializer

from llamaindex_rawrag import memory_blocks
from llamaindex_rawrag.embeddings import with_our_embedder
from llamaindex_rawrag.memory_blocks import MemoryBlocks
from llamaindex_rawrag.messages import for_template, revive, to_message, to_thread
from llamaindex_rawrag.tracing import trace
from rawrag.conversation import saving
from rawrag.conversation.recent import Recent
from rawrag.conversation.requests import Circumstances
from rawrag.conversation.session import Session
from rawrag.conversation.settings import Settings, Store
from rawrag.conversation.thread import Shown, last_question
from rawrag.errors import InputError
from rawrag.messages import check_count
from rawrag.write import races

_saved_blocks: Recent[MemoryBlocks] = Recent(math.inf)  # by the handle of their memory's settings


class RawRAGMemory(BaseMemory):
    """One session's turns, each with the excerpts that matter from all of the user's history.

    `set` and `reset` are about the session's turns, and erase nothing.

    Args:
        store: A file path, a postgresql:// URL or a `Memory`. Default: $RAWRAG_STORE.
        user_id: Whose memory it is.
        session_id: The same one carries a conversation on. Without one, each object is a new session.
        token_limit: A bound on all that `get` gives.
        context_window: The model's, in tokens. Half of it is the default of `recent_tokens`.
        saved: What `to_dict` kept of the settings.
        **options: As for `Memory.conversation`; `embed_model`; and `memory_blocks` with its options.
    """

    token_limit: int | None = None
    context_window: int | None = None

    _session: Session = PrivateAttr()
    _blocks: MemoryBlocks | None = PrivateAttr(None)
    _got_plainly: str | None = PrivateAttr(None)

    def __init__(
        self,
        store: Store | None = None,
        *,
        user_id: str | None = None,
        session_id: str | None = None,
        token_limit: int | None = None,
        context_window: int | None = None,
        saved: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self.token_limit = None if token_limit is None else check_count(token_limit, "token_limit")
        self.context_window = None if context_window is None else check_count(context_window, "context_window")
        for_blocks = {name: options.pop(name) for name in memory_blocks.OPTIONS if name in options}
        options = with_our_embedder(options)
        given = options if store is None else options | {"store": store}
        settings = saving.load(saved, given) if saved else Settings.of(store, options)
        self._session = Session(settings, user_id, session_id, revive)
        if for_blocks.get("memory_blocks"):
            self._blocks = MemoryBlocks(self.session_id, for_blocks)
        elif saved and saved.get("has_blocks"):
            self._blocks = _saved_blocks.get(saved["handle"])
            if not self._blocks:
                raise InputError("This memory was saved without its memory_blocks. Pass them to from_dict.")

    @classmethod
    def class_name(cls) -> str:
        return "RawRAGMemory"

    @classmethod
    def from_defaults(
        cls,
        chat_history: list[ChatMessage] | None = None,
        llm: LLM | None = None,
        chat_store_key: str | None = None,
        **kwargs: Any,
    ) -> Self:
        """Builds a memory from the arguments that LlamaIndex's own memories take.

        Args:
            chat_history: A history to bring along. Passing it again adds nothing.
            llm: Never called. It gives `context_window`.
            chat_store_key: The same as `session_id`.
            **kwargs: As for the class.
        """
        window = llm.metadata.context_window if isinstance(llm, LLM) else 0
        defaults: dict[str, Any] = {"session_id": chat_store_key, "context_window": window if window > 0 else None}
        memory = cls(**defaults | kwargs)
        if chat_history:
            memory.set(chat_history)
        return memory

    @property
    def user_id(self) -> str:
        return self._session.scope.user_id

    @property
    def session_id(self) -> str:
        return self._session.scope.session_id

    def get(self, input: str | None = None, initial_token_count: int = 0, **kwargs: Any) -> list[ChatMessage]:
        if self._blocks:
            return list(asyncio_run(self.aget(input, initial_token_count, **kwargs)))
        return self._get(input, initial_token_count)[0]

    async def aget(self, input: str | None = None, initial_token_count: int = 0, **kwargs: Any) -> list[ChatMessage]:
        if not (blocks := self._blocks):
            return await races.in_a_thread(self.get, input, initial_token_count)
        question = input or self._session.question
        content = await blocks.content(question, **kwargs)
        text = "\n".join(each.content or "" for each in content)
        # Content that moves on with each question changes the prefix every time.
        preamble = repr([text, blocks.go_with_the_question(content) and question])
        messages, dropped = await races.in_a_thread(self._get, input, initial_token_count + len(text) // 4, preamble)
        if dropped:
            await blocks.take(dropped)
        return blocks.inserted(content, messages)

    def get_all(self) -> list[ChatMessage]:
        return [to_message(Shown(message)) for message in self._session.everything()]

    def put(self, message: ChatMessage) -> None:
        self.put_messages([message])

    def put_messages(self, messages: list[ChatMessage]) -> None:
        self._session.put(to_thread(messages))

    def set(self, messages: list[ChatMessage]) -> None:
        self._session.set(to_thread(messages))

    def reset(self) -> None:
        self._session.set([])

    # LlamaIndex's own async forms don't note when a write began, by which an erasure knows what it covers.

    async def aput(self, message: ChatMessage) -> None:
        await races.in_a_thread(self.put, message)

    async def aput_messages(self, messages: list[ChatMessage]) -> None:
        await races.in_a_thread(self.put_messages, messages)

    async def aset(self, messages: list[ChatMessage]) -> None:
        await races.in_a_thread(self.set, messages)

    @model_serializer(mode="wrap")
    def custom_model_dump(self, handler: SerializerFunctionWrapHandler, info: SerializationInfo) -> dict[str, Any]:
        saved = saving.save(self._session.scope.settings) | {"has_blocks": bool(self._blocks)}
        if self._blocks:
            _saved_blocks.put(saved["handle"], self._blocks)
        owners = {"user_id": self.user_id, "session_id": self.session_id}
        return {**handler(self), **owners, "saved": saved, "class_name": self.class_name()}

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        """A `Context` copies its memory, and the copy must carry on the same conversation."""
        return self.model_copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_dict, (self.to_dict(),)

    def _get(self, input: str | None, spent: int, preamble: str = "") -> tuple[list[ChatMessage], list[ChatMessage]]:
        """The prompt, and what has just left it."""
        # Agents pass an input too, after their tools, but only for a question that they first got without one.
        is_template = input not in (None, self._got_plainly)
        limit = (self.token_limit or math.inf) - spent
        prompt = self._session.prompt(input, Circumstances(preamble, self.context_window, limit, no_prefix=is_template))
        trace(prompt.recall)
        shown = prompt.shown
        if input is None:
            question = last_question([each.message for each in shown]) if prompt.record else None
            self._got_plainly = question.text if question else None
        messages = [each for each in map(to_message, shown[: -1 if prompt.is_early else None]) if each.blocks]
        if prompt.is_early and shown[-1].excerpts:  # a context engine appends the question itself
            messages.append(ChatMessage(shown[-1].excerpts))
        dropped = [to_message(Shown(message)) for message in prompt.dropped] if self._blocks else []
        return list(map(for_template, messages)) if is_template else messages, dropped
