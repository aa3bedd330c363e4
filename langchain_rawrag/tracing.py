"""Shows a turn's recall to LangChain's callbacks, as the run of a retriever."""

from langchain_core.callbacks import CallbackManager, Callbacks
from langchain_core.documents import Document
from langchain_core.runnables import ensure_config

from rawrag.context import Hit
from rawrag.conversation.recalling import Recalled, details


def to_document(hit: Hit) -> Document:
    return Document(hit.text, metadata=details(hit))


def trace(recalled: Recalled, callbacks: Callbacks = None) -> None:
    if not recalled.fresh:
        return
    manager = CallbackManager.configure(ensure_config().get("callbacks"), callbacks, local_metadata=recalled.sizes)
    if manager.handlers:
        run = manager.on_retriever_start(None, recalled.query, name="rawrag")
        run.on_retriever_end([to_document(hit) for hit in recalled.context.hits])
