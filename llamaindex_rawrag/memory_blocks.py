"""A user's own memory blocks, which LlamaIndex's `Memory` runs as it always did."""

import asyncio
from collections.abc import Sequence
from typing import Any

from llama_index.core.base.llms.types import ChatMessage, MessageRole
from llama_index.core.memory import InsertMethod, Memory

OPTIONS = (
    "memory_blocks",
    "memory_blocks_template",
    "insert_method",
    "tokenizer_fn",
    "chat_history_token_ratio",
    "token_flush_size",
    "image_token_size_estimate",
    "audio_token_size_estimate",
    "video_token_size_estimate",
)


class MemoryBlocks:
    def __init__(self, session_id: str, options: dict[str, Any]) -> None:
        self._memory = Memory.from_defaults(session_id, **options)  # which is never given a message to keep

    async def content(self, question: str | None, **kwargs: Any) -> list[ChatMessage]:
        """The messages that the blocks give, and last the one that holds their other content."""
        return await self._memory.aget(question, **kwargs)

    async def take(self, messages: list[ChatMessage]) -> None:
        """What has just left the recent turns."""
        about: dict[str, Any] = {"from_short_term_memory": True, "session_id": self._memory.session_id}
        await asyncio.gather(*(block.aput(messages, **about) for block in self._memory.memory_blocks))

    def go_with_the_question(self, content: Sequence[ChatMessage]) -> bool:
        return (
            bool(content) and self._memory.insert_method == InsertMethod.USER and content[-1].role == MessageRole.USER
        )

    def inserted(self, content: list[ChatMessage], messages: list[ChatMessage]) -> list[ChatMessage]:
        """Into the last question or the first system message, as `insert_method` says, or else before all."""
        role = MessageRole.USER if self.go_with_the_question(content) else MessageRole.SYSTEM
        hosts = [message for message in messages if message.role == role]
        if own := next((each for each in reversed(content) if hosts and each.role == role), None):
            host = hosts[-1 if role == MessageRole.USER else 0]
            host.blocks = [*own.blocks, *host.blocks]
        return [*(each for each in content if each is not own), *messages]
