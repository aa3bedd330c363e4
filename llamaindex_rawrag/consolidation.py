"""Consolidation, with a LlamaIndex model to write the summaries."""

from typing import TYPE_CHECKING, Any

from llama_index.core.llms import LLM, ChatMessage

from llamaindex_rawrag.embeddings import with_our_embedder
from rawrag.conversation.settings import Settings, Store
from rawrag.models.endpoint import require_finished

if TYPE_CHECKING:
    from rawrag.consolidator.report import Report


def consolidate(
    store: Store | None = None, *, llm: LLM | None = None, embedder: Any = None, **options: Any
) -> "Report":
    """Moves repeated and outdated messages to the archive.

    Args:
        store: A file path, a postgresql:// URL or a `Memory`. Default: $RAWRAG_STORE.
        llm: The LlamaIndex LLM that writes the summaries.
        embedder: The store's embedding model, if that is an object.
        **options: As for `Memory.consolidate`.
    """
    ask = None if llm is None else lambda prompt: _reply(llm, prompt)
    return Settings.of(store, with_our_embedder({"embedder": embedder})).memory.consolidate(llm=ask, **options)


def _reply(llm: LLM, prompt: str) -> str:
    response = llm.chat([ChatMessage(prompt)])
    require_finished(response.raw)
    return response.message.content or ""
