"""A user's history as a LangChain retriever."""

import asyncio
from typing import Any

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig
from pydantic import PrivateAttr

from langchain_rawrag.runs import Run
from langchain_rawrag.tracing import to_document
from rawrag.conversation.lookups import best_hits
from rawrag.conversation.settings import Settings, Store
from rawrag.messages import check_optional_id
from rawrag.store.filters import RECALL_FILTERS


class RawRAGRetriever(BaseRetriever):
    """Gives excerpts of a user's history as documents, the likeliest first.

    Args:
        store: A file path, a postgresql:// URL or a `Memory`. Default: $RAWRAG_STORE.
        user_id: Whose history it is. Without one, the user comes from each run.
        k: How many to give. Without it, the likely ones that fit the budget.
        **options: As for `Memory.conversation`, and `recall`'s filters. `invoke` takes `k` and the filters too.
    """

    user_id: str | None = None
    k: int | None = None

    _settings: Settings = PrivateAttr()
    _filters: dict[str, Any] = PrivateAttr()

    def __init__(self, store: Store | None = None, *, user_id: str | None = None, **options: Any) -> None:
        fields = {name: options.pop(name) for name in type(self).model_fields if name in options}
        fields["user_id"] = check_optional_id(user_id, "user_id")
        super().__init__(**fields)
        self._filters = {name: options.pop(name) for name in RECALL_FILTERS if name in options}
        self._settings = Settings.of(store, options)

    # A retriever's own hooks aren't shown the config, which may name the user.
    def invoke(self, input: str, config: RunnableConfig | None = None, **kwargs: Any) -> list[Document]:
        return super().invoke(input, config, **self._for_run(Run(config), kwargs))

    async def ainvoke(self, input: str, config: RunnableConfig | None = None, **kwargs: Any) -> list[Document]:
        return await super().ainvoke(input, config, **self._for_run(Run(config), kwargs))

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        return self._documents(query, **kwargs)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        return await asyncio.to_thread(self._documents, query, **kwargs)

    def _for_run(self, run: Run, kwargs: dict[str, Any]) -> dict[str, Any]:
        return kwargs | {
            "user_id": run.user(self.user_id, kwargs.get("user_id")),
            "settings": run.settings(self._settings),
        }

    def _documents(
        self, query: str, user_id: str, settings: Settings, k: int | None = None, **filters: Any
    ) -> list[Document]:
        filters = {name: value for name, value in filters.items() if name not in ("run_id", "verbose")}
        hits = best_hits(settings, user_id, query, self.k if k is None else k, **self._filters | filters)
        return [to_document(hit) for hit in hits]
