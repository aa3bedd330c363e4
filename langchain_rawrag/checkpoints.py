"""Reads a thread's messages from its checkpoints, which also say when each was said, and for whom."""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple, TypeAlias

from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel

from rawrag.errors import InputError

Source: TypeAlias = "BaseCheckpointSaver[Any] | Pregel[Any, Any, Any, Any]"


class Checkpoint(NamedTuple):
    id: str
    parent_id: str | None
    created_at: str | None
    metadata: dict[str, Any]


def thread_ids(source: Source) -> list[str]:
    """All at once, since a checkpointer may hold its lock while it lists."""
    checkpointer = source.checkpointer if isinstance(source, Pregel) else source
    if not isinstance(checkpointer, BaseCheckpointSaver):
        raise InputError("Pass a LangGraph checkpointer, or a graph that was compiled with one.")
    began: dict[str, str] = {}
    for each in checkpointer.list(None):
        id, date = each.config["configurable"]["thread_id"], each.checkpoint["ts"]
        began[id] = min(date, began.get(id, date))
    return sorted(began, key=began.__getitem__)


def messages_of(source: Source, thread_id: str, trimmed: bool) -> list[tuple[BaseMessage, Checkpoint]]:
    """Those of the latest branch, each with the first checkpoint that holds it."""
    thread: dict[Hashable, tuple[BaseMessage, Checkpoint]] | None = None
    wanted = None
    for checkpoint, messages in _newest_first(source, thread_id):
        if thread is not None and checkpoint.id != wanted:
            continue
        wanted, held = checkpoint.parent_id, _by_key(messages)
        if thread is None:
            thread = {key: (message, checkpoint) for key, message in held.items()}
        first_kept = next((at for at, key in enumerate(held) if key in thread), 0)
        if trimmed and first_kept:
            thread = {key: (held[key], checkpoint) for key in list(held)[:first_kept]} | thread
        thread |= {key: (thread[key][0], checkpoint) for key in held if key in thread}
    return list((thread or {}).values())


def _newest_first(source: Source, thread_id: str) -> Iterator[tuple[Checkpoint, Any]]:
    """Without subgraphs' checkpoints, whose questions are another agent's."""
    config: RunnableConfig = {"configurable": {"thread_id": thread_id, "checkpoint_ns": ""}}
    if isinstance(source, Pregel):
        for state in source.get_state_history(config):
            messages = state.values.get("messages") if isinstance(state.values, dict) else state.values
            yield _checkpoint(state.config, state.parent_config, state.created_at, state.metadata), messages
        return
    for each in source.list(config):
        messages = each.checkpoint["channel_values"].get("messages")
        if "messages" in each.checkpoint["channel_versions"] and not isinstance(messages, list):
            raise InputError(
                f"The checkpoints of the thread {thread_id!r} hold only changes to its messages, which it takes the "
                "graph to put together. Pass the compiled graph in place of its checkpointer."
            )
        yield _checkpoint(each.config, each.parent_config, each.checkpoint["ts"], each.metadata), messages


def _checkpoint(own: RunnableConfig, parent: RunnableConfig | None, date: str | None, metadata: Any) -> Checkpoint:
    parent_id = parent["configurable"]["checkpoint_id"] if parent else None
    return Checkpoint(own["configurable"]["checkpoint_id"], parent_id, date, dict(metadata or {}))


def _by_key(messages: Any) -> dict[Hashable, BaseMessage]:
    """Not every reducer gives a message an id."""
    found: dict[Hashable, BaseMessage] = {}
    times: Counter[tuple[str, str]] = Counter()
    for message in convert_to_messages(messages or ()):
        if not message.id:
            times[said := (message.type, str(message.content))] += 1
        found[message.id or (*said, times[said])] = message
    return found
