"""Consolidation, with a LangChain model to write the summaries."""

from typing import TYPE_CHECKING, Any

from langchain_core.language_models import LanguageModelLike
from langchain_core.output_parsers import StrOutputParser

from rawrag.conversation.settings import Settings, Store
from rawrag.models.endpoint import require_finished

if TYPE_CHECKING:
    from rawrag.consolidator.report import Report


def consolidate(
    store: Store | None = None, *, llm: LanguageModelLike | None = None, embedder: Any = None, **options: Any
) -> "Report":
    """Moves repeated and outdated messages to the archive.

    Args:
        store: A file path, a postgresql:// URL or a `Memory`. Default: $RAWRAG_STORE.
        llm: The LangChain chat model that writes the summaries.
        embedder: The store's embedding model, if that is an object.
        **options: As for `Memory.consolidate`.
    """
    ask = None if llm is None else (llm | _finished | StrOutputParser()).invoke
    return Settings(store, embedder).memory.consolidate(llm=ask, **options)


def _finished(reply: Any) -> Any:
    require_finished(getattr(reply, "response_metadata", None))
    return reply
