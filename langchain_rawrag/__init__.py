"""rawrag for LangChain: middleware for agents, a chat model for graphs, a memory for chains, a retriever and tools."""

from typing import TYPE_CHECKING, Any

from rawrag.errors import MissingExtraError

try:
    from langchain_rawrag.chat_model import with_memory
    from langchain_rawrag.consolidation import consolidate
    from langchain_rawrag.importing import import_history, import_store, import_threads
    from langchain_rawrag.middleware import RawRAGMiddleware
    from langchain_rawrag.retriever import RawRAGRetriever
    from langchain_rawrag.tools import memory_tools
except ModuleNotFoundError as error:
    if not (error.name or "").startswith(("langchain", "langgraph", "pydantic")):
        raise
    raise MissingExtraError("langchain", "langchain_rawrag") from error

if TYPE_CHECKING:
    from langchain_rawrag.memory import RawRAGMemory

__all__ = [
    "RawRAGMemory",
    "RawRAGMiddleware",
    "RawRAGRetriever",
    "consolidate",
    "import_history",
    "import_store",
    "import_threads",
    "memory_tools",
    "with_memory",
]


def __getattr__(name: str) -> Any:
    """Only RawRAGMemory needs langchain-classic, so agents never import it."""
    if name != "RawRAGMemory":
        raise AttributeError(f"module 'langchain_rawrag' has no attribute {name!r}")
    try:
        from langchain_rawrag.memory import RawRAGMemory
    except ModuleNotFoundError as error:
        raise MissingExtraError("langchain", "RawRAGMemory") from error
    return RawRAGMemory
