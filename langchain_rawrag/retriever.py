"""A user's history as a LangChain retriever."""

import asyncio
from typing import Any

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig
from pydantic import PrivateAttr

from langchain_rawrag.runs import user_of_run
from langchain_rawrag.tracing import to_document
from rawrag.conversation.recalling import best_hits
from rawrag.conversation.settings import Settings, Store
from rawrag.messages import check_optional_id
from rawrag.store.filters import RECALL_FILTERS


class RawRAGRetriever(BaseRetriever):
    """The best `k` excerpts, or all that fit the budget. Takes `recall`'s filters, here or in `invoke`."""

    user_id: str | None = None
    k: int | None = None

    _link: Settings = PrivateAttr()
    _filters: dict[str, Any] = PrivateAttr()

    def __init__(self, store: Store | None = None, *, user_id: str | None = None, **options: Any) -> None:
        fields = {name: options.pop(name) for name in type(self).model_fields if name in options}
        fields["user_id"] = check_optional_id(user_id, "user_id")
        super().__init__(**fields)
        self._filters = {name: options.pop(name) for name in RECALL_FILTERS if name in options}
        self._link = Settings.of(store, options)

    # A retriever's own hooks aren't shown the config, which may name the user.
    def invoke(self, input: str, config: RunnableConfig | None = None, **kwargs: Any) -> list[Document]:
        return super().invoke(input, config, **kwargs | {"user_id": self._user(config, kwargs)})

    async def ainvoke(self, input: str, config: RunnableConfig | None = None, **kwargs: Any) -> list[Document]:
        return await super().ainvoke(input, config, **kwargs | {"user_id": self._user(config, kwargs)})

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        return self._documents(query, **kwargs)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        return await asyncio.to_thread(self._documents, query, **kwargs)

    def _user(self, config: RunnableConfig | None, kwargs: dict[str, Any]) -> str:
        return user_of_run(self.user_id, kwargs.get("user_id"), config)

    def _documents(self, query: str, user_id: str, k: int | None = None, **filters: Any) -> list[Document]:
        filters = {name: value for name, value in filters.items() if name not in ("run_id", "verbose")}
        hits = best_hits(self._link, user_id, query, self.k if k is None else k, **self._filters | filters)
        return [to_document(hit) for hit in hits]
