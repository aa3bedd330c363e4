"""Brings over what a LangChain or LangGraph application remembers today. Each source is only read."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.messages import BaseMessage
from langgraph.store.base import BaseStore

from langchain_rawrag import checkpoints
from langchain_rawrag.messages import to_thread
from rawrag.conversation.settings import Settings, Store
from rawrag.transfer import Summary, import_items
from rawrag.transfer.formats.plain import item_of

PAGE = 1000  # a store's items that are asked for at once


def import_threads(
    source: checkpoints.Source, store: Store | None = None, *, trimmed: bool = True, **options: Any
) -> Summary:
    """Stores the messages of every thread, each as a session. Calling it again adds only what is new.

    Args:
        source: A checkpointer, or a graph that was compiled with one.
        store: A file path, a postgresql:// URL or a `Memory`. Default: $RAWRAG_STORE.
        trimmed: Whether to recover what a summary or trimming took from the start of a thread.
        **options: As for `import_file`. `user_from` is given a dict of `thread_id` and the checkpoint's `metadata`.
    """

    def items() -> Iterator[dict[str, Any]]:
        for thread_id in checkpoints.thread_ids(source):
            said = checkpoints.messages_of(source, thread_id, trimmed)
            metadata: dict[str, Any] = {}
            for first, group in itertools.groupby(said, key=lambda each: each[1]):
                metadata = metadata | first.metadata  # a run that names no user carries on for the last one
                values = {"messages": _items(message for message, _ in group)}
                yield {"thread_id": thread_id, "created_at": first.created_at, "metadata": metadata, "values": values}

    return import_items(Settings.of(store, {}).memory, items(), **options)


def import_store(
    source: BaseStore, store: Store | None = None, *, namespace: tuple[str, ...] = (), **options: Any
) -> Summary:
    """Stores the items of a LangGraph store, such as LangMem's memories, as facts that another memory extracted.

    Args:
        source: The LangGraph store.
        store: A file path, a postgresql:// URL or a `Memory`. Default: $RAWRAG_STORE.
        namespace: Only the items under it are read.
        **options: As for `import_file`. `user_from` is given a dict of `namespace`, `key` and `value`.
    """

    def items() -> Iterator[dict[str, Any]]:
        offset = 0
        while page := source.search(namespace, limit=PAGE, offset=offset, refresh_ttl=False):
            yield from (item.dict() for item in page)
            offset += len(page)

    return import_items(Settings.of(store, {}).memory, items(), **options)


def import_history(
    source: BaseChatMessageHistory | Iterable[BaseMessage],
    store: Store | None = None,
    *,
    user_id: str,
    session_id: str | None = None,
    **options: Any,
) -> Summary:
    """Stores one conversation.

    Args:
        source: A message history, such as a legacy memory's `chat_memory`, or a list of messages.
        store: A file path, a postgresql:// URL or a `Memory`. Default: $RAWRAG_STORE.
        user_id: Whose it is.
        session_id: Default: the history's own `session_id`, if it has one.
        **options: As for `import_file`.
    """
    messages = source.messages if isinstance(source, BaseChatMessageHistory) else source
    item = {"session_id": session_id or getattr(source, "session_id", None), "messages": _items(messages)}
    return import_items(Settings.of(store, {}).memory, [item], user_id=user_id, **options)


def _items(messages: Iterable[BaseMessage]) -> list[dict[str, Any]]:
    return [
        item_of(each) | {key: each.original.additional_kwargs.get(key) for key in ("created_at", "timestamp")}
        for each in to_thread(messages)
        if each.role != "system"
    ]
