"""Shows a turn's recall to LangChain's callbacks, as the run of a retriever."""

from langchain_core.callbacks import CallbackManager, Callbacks
from langchain_core.documents import Document
from langchain_core.runnables import RunnableConfig

from rawrag.context import Hit
from rawrag.conversation.lookups import details
from rawrag.conversation.requests import Recall


def to_document(hit: Hit) -> Document:
    return Document(hit.text, metadata=details(hit))


def trace(recall: Recall | None, config: RunnableConfig, callbacks: Callbacks = None) -> None:
    if not recall:
        return
    manager = CallbackManager.configure(config.get("callbacks"), callbacks)
    if manager.handlers:
        manager.add_metadata(recall.sizes(), inherit=False)
        run = manager.on_retriever_start(None, recall.query, name="rawrag")
        run.on_retriever_end([to_document(hit) for hit in recall.context.hits])
