"""Long-term memory for LlamaIndex's chat engines and agents."""

import math
from collections.abc import Iterable
from typing import Any, Self

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import BaseMemory
from pydantic import PrivateAttr, SerializationInfo, SerializerFunctionWrapHandler, model_serializer

from llamaindex_rawrag import saving
from llamaindex_rawrag.embeddings import link_to
from llamaindex_rawrag.messages import add_excerpts, for_template, revive, to_message, to_utterances
from llamaindex_rawrag.tracing import trace
from rawrag.conversation.session import Session
from rawrag.conversation.settings import Store
from rawrag.conversation.utterances import ThreadMessage
from rawrag.messages import check_count


class RawRAGMemory(BaseMemory):
    """The recent turns of one session, and the excerpts that matter from all of the user's history.

    `set` and `reset` are about the recent turns, and erase nothing. `token_limit` bounds all that `get` gives.
    """

    token_limit: int | None = None

    _session: Session = PrivateAttr()
    _got_plainly: str | None = PrivateAttr(None)

    def __init__(
        self,
        store: Store | None = None,
        *,
        user_id: str | None = None,
        session_id: str | None = None,
        token_limit: int | None = None,
        saved: dict[str, Any] | None = None,  # from to_dict
        **options: Any,
    ) -> None:
        super().__init__()
        self.token_limit = None if token_limit is None else check_count(token_limit, "token_limit")
        if saved:
            link = saving.load(saved, options if store is None else options | {"store": store})
        else:
            link = link_to(store, options)
        self._session = Session(link, user_id, session_id, revive)

    @classmethod
    def class_name(cls) -> str:
        return "RawRAGMemory"

    @classmethod
    def from_defaults(
        cls,
        chat_history: list[ChatMessage] | None = None,
        llm: object = None,  # other memories size themselves by it
        chat_store_key: str | None = None,
        **kwargs: Any,
    ) -> Self:
        kwargs.setdefault("session_id", chat_store_key)
        memory = cls(**kwargs)
        if chat_history:
            memory.set(chat_history)
        return memory

    @property
    def user_id(self) -> str:
        return self._session.user_id

    @property
    def session_id(self) -> str:
        return self._session.id

    def get(self, input: str | None = None, initial_token_count: int = 0, **kwargs: Any) -> list[ChatMessage]:
        prompt = self._session.prompt(input, (self.token_limit or math.inf) - initial_token_count)
        trace(prompt.recalled)
        messages, excerpts = [to_message(each) for each in prompt.utterances], prompt.recalled.context.text
        if excerpts and prompt.question:
            add_excerpts(messages[prompt.utterances.index(prompt.question)], excerpts)
        elif excerpts:  # a context engine asks before it puts the question, which it appends itself
            messages.append(ChatMessage(excerpts))
        # Agents pass an input too, after their tools, but only for a question that they first got without one.
        if input is None:
            self._got_plainly = prompt.question.text if prompt.question else None
        return messages if input in (None, self._got_plainly) else list(map(for_template, messages))

    def get_all(self) -> list[ChatMessage]:
        return [to_message(utterance) for utterance in self._session.everything()]

    def put(self, message: ChatMessage) -> None:
        self.put_messages([message])

    def put_messages(self, messages: list[ChatMessage]) -> None:
        self._session.put(_utterances(messages))

    def set(self, messages: list[ChatMessage]) -> None:
        self._session.set(_utterances(messages))

    def reset(self) -> None:
        self._session.set([])

    @model_serializer(mode="wrap")
    def custom_model_dump(self, handler: SerializerFunctionWrapHandler, info: SerializationInfo) -> dict[str, Any]:
        owners = {"user_id": self.user_id, "session_id": self.session_id}
        return {**handler(self), **owners, "saved": saving.save(self._session.link), "class_name": self.class_name()}

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        """A `Context` copies its memory, and the copy must carry on the same conversation."""
        return self.model_copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_dict, (self.to_dict(),)


def _utterances(messages: Iterable[ChatMessage]) -> list[ThreadMessage]:
    return [utterance for message in messages for utterance in to_utterances(message)]
