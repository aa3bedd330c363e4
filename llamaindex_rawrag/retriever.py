"""A user's history as a LlamaIndex retriever."""

import asyncio
from typing import Any

from llama_index.core.callbacks import CallbackManager
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle

from llamaindex_rawrag.embeddings import with_our_embedder
from llamaindex_rawrag.tracing import to_node
from rawrag.conversation.lookups import best_hits
from rawrag.conversation.settings import Settings, Store
from rawrag.messages import check_id
from rawrag.store.filters import RECALL_FILTERS


class RawRAGRetriever(BaseRetriever):
    """Gives excerpts of a user's history as nodes, the likeliest first.

    Args:
        store: A file path, a postgresql:// URL or a `Memory`. Default: $RAWRAG_STORE.
        user_id: Whose history it is.
        similarity_top_k: How many to give. Without it, the likely ones that fit the budget.
        k: The same as `similarity_top_k`.
        callback_manager: As for any LlamaIndex retriever, and so is `verbose`.
        **options: As for `Memory.conversation`, and `recall`'s filters.
    """

    def __init__(
        self,
        store: Store | None = None,
        *,
        user_id: str | None = None,
        similarity_top_k: int | None = None,
        k: int | None = None,
        callback_manager: CallbackManager | None = None,
        verbose: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(callback_manager, verbose=verbose)
        self.user_id = check_id(user_id, "user_id")
        self.similarity_top_k = k if similarity_top_k is None else similarity_top_k
        self._filters = {name: options.pop(name) for name in RECALL_FILTERS if name in options}
        self._settings = Settings.of(store, with_our_embedder(options))

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        hits = best_hits(self._settings, self.user_id, query_bundle.query_str, self.similarity_top_k, **self._filters)
        return [to_node(hit) for hit in hits]

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return await asyncio.to_thread(self._retrieve, query_bundle)
