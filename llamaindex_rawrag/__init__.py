"""rawrag for LlamaIndex: a memory for chat engines and agents, a retriever and tools."""

from rawrag.errors import MissingExtraError

try:
    from llamaindex_rawrag.consolidation import consolidate
    from llamaindex_rawrag.importing import import_memory
    from llamaindex_rawrag.memory import RawRAGMemory
    from llamaindex_rawrag.retriever import RawRAGRetriever
    from llamaindex_rawrag.tools import memory_tools
    from llamaindex_rawrag.tracing import RecallEvent
except ModuleNotFoundError as error:
    if not (error.name or "").startswith(("llama_index", "pydantic")):
        raise
    raise MissingExtraError("llamaindex", "llamaindex_rawrag") from error

__all__ = ["RawRAGMemory", "RawRAGRetriever", "RecallEvent", "consolidate", "import_memory", "memory_tools"]
