"""Chat models of both frameworks that follow a script, and keep the prompts that they were sent.

A script is a list of replies, used in order; after it, the reply is "OK.". A reply is a string, a `Call`, a list of
calls, an exception to raise, or a function from the prompt's messages to one of those.
"""

import itertools
import json
import re
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from llama_index.core.base.llms.types import (
    ChatMessage,
    ChatResponse,
    CompletionResponse,
    LLMMetadata,
    TextBlock,
    ToolCallBlock,
)
from llama_index.core.llms.function_calling import FunctionCallingLLM
from llama_index.core.llms.llm import ToolSelection
from pydantic import Field

_numbers = itertools.count()


class Call(NamedTuple):
    name: str
    arguments: dict


def prompt_text(messages):
    """All the text of a prompt, in either framework."""
    return "\n".join(getattr(message, "text", None) or str(message.content or "") for message in messages)


def words(messages):
    """The text of each message, less the excerpts before it."""
    return [re.sub(r"(?s)\A<memory>.*?\n</memory>\s*", "", prompt_text([message])) for message in messages]


def _next_reply(model, messages):
    """The text, and the calls as (id, name, arguments)."""
    model.prompts.append([message.model_copy(deep=True) for message in messages] if model.keep else messages)
    if not model.keep:
        del model.prompts[:-1]
    reply = model.script.pop(0) if model.script else "OK."
    reply = reply(messages) if callable(reply) else reply
    if isinstance(reply, Exception):
        raise reply
    if isinstance(reply, str):
        return reply, []
    return "", [(f"call_{next(_numbers)}", *call) for call in ([reply] if isinstance(reply, Call) else reply)]


class ScriptedChatModel(BaseChatModel):
    """For LangChain."""

    script: list[Any] = Field(default_factory=list)
    prompts: list[Any] = Field(default_factory=list)
    keep: bool = True  # False keeps only the last prompt

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        text, calls = _next_reply(self, messages)
        message = AIMessage(text, tool_calls=[{"id": id, "name": name, "args": args} for id, name, args in calls])
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        text, calls = _next_reply(self, messages)
        chunks = [
            {"id": id, "name": name, "args": json.dumps(args), "index": at} for at, (id, name, args) in enumerate(calls)
        ]
        yield ChatGenerationChunk(message=AIMessageChunk(text[:2], tool_call_chunks=chunks))
        yield ChatGenerationChunk(message=AIMessageChunk(text[2:]))


class ScriptedLLM(FunctionCallingLLM):
    """For LlamaIndex."""

    script: list[Any] = Field(default_factory=list)
    prompts: list[Any] = Field(default_factory=list)
    keep: bool = True

    @property
    def metadata(self):
        return LLMMetadata(is_chat_model=True, is_function_calling_model=True, context_window=128_000)

    def chat(self, messages, **kwargs):
        text, calls = _next_reply(self, list(messages))
        blocks = [ToolCallBlock(tool_call_id=id, tool_name=name, tool_kwargs=args) for id, name, args in calls]
        return ChatResponse(message=ChatMessage(role="assistant", blocks=blocks or [TextBlock(text=text)]), delta=text)

    def complete(self, prompt, formatted=False, **kwargs):
        text = self.chat([ChatMessage(prompt)]).message.content
        return CompletionResponse(text=text, delta=text)

    def stream_chat(self, messages, **kwargs):
        return (response for response in [self.chat(messages)])

    def stream_complete(self, prompt, formatted=False, **kwargs):
        return (response for response in [self.complete(prompt)])

    async def achat(self, messages, **kwargs):
        return self.chat(messages)

    async def acomplete(self, prompt, formatted=False, **kwargs):
        return self.complete(prompt)

    async def astream_chat(self, messages, **kwargs):
        return _once(self.chat(messages))

    async def astream_complete(self, prompt, formatted=False, **kwargs):
        return _once(self.complete(prompt))

    def _prepare_chat_with_tools(self, tools, user_msg=None, chat_history=None, **kwargs):
        return {"messages": [*(chat_history or []), *([ChatMessage(user_msg)] if user_msg else [])]}

    def get_tool_calls_from_response(self, response, error_on_no_tool_call=True, **kwargs):
        return [
            ToolSelection(tool_id=block.tool_call_id, tool_name=block.tool_name, tool_kwargs=block.tool_kwargs)
            for block in response.message.blocks
            if isinstance(block, ToolCallBlock)
        ]


async def _once(response):
    yield response
