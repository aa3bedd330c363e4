"""Brings over what a LlamaIndex application remembers today. The source is only read."""

from collections.abc import Iterator
from typing import Any

from llama_index.core.async_utils import asyncio_run
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import BaseMemory, FactExtractionMemoryBlock, Memory
from llama_index.core.storage.chat_store import BaseChatStore
from llama_index.core.storage.chat_store.base_db import AsyncDBChatStore

from llamaindex_rawrag.messages import to_thread
from rawrag.conversation.settings import Settings, Store
from rawrag.errors import InputError
from rawrag.transfer import Summary, import_items
from rawrag.transfer.formats.fields import fact
from rawrag.transfer.formats.plain import item_of

Source = BaseMemory | BaseChatStore | AsyncDBChatStore


def import_memory(source: Source, store: Store | None = None, **options: Any) -> Summary:
    """Stores a memory's session, or every session of a chat store. Calling it again adds only what is new.

    Args:
        source: A `Memory`, with its archived messages and extracted facts; an older memory; or a chat store.
        store: A file path, a postgresql:// URL or a `rawrag.Memory`. Default: $RAWRAG_STORE.
        **options: As for `import_file`. `user_from` is given a dict whose `key` is the session's.
    """
    return import_items(Settings.of(store, {}).memory, _items(source), **options)


def _items(source: Source) -> Iterator[dict[str, Any]]:
    for key, messages in _sessions(source):
        said = [item_of(each) for each in to_thread(messages) if each.role != "system"]
        yield {"key": key, "session_id": key, "messages": said}
    if isinstance(source, Memory):
        key = source.session_id
        for block in (each for each in source.memory_blocks if isinstance(each, FactExtractionMemoryBlock)):
            facts = [
                fact(text, "LlamaIndex") | {"id": f"{key}/{block.name}/{at}"} for at, text in enumerate(block.facts)
            ]
            yield {"key": key, "session_id": key, "messages": facts}


def _sessions(source: Source) -> Iterator[tuple[str | None, list[ChatMessage]]]:
    if isinstance(source, BaseMemory):
        yield getattr(source, "session_id", None) or getattr(source, "chat_store_key", None), source.get_all()
    elif isinstance(source, BaseChatStore):
        yield from ((key, source.get_messages(key)) for key in source.get_keys())
    elif isinstance(source, AsyncDBChatStore):
        keys = asyncio_run(source.get_keys())
        yield from ((key, asyncio_run(source.get_messages(key, status=None))) for key in keys)
    else:
        raise InputError(f"Pass a LlamaIndex memory or chat store, not {type(source).__name__}.")
