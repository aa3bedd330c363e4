"""Long-term memory for a graph that is built by hand."""

import contextlib
import functools
import itertools
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self, Unpack

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig
from langchain_core.runnables.config import merge_configs
from langchain_core.utils.function_calling import convert_to_openai_tool

from langchain_rawrag.calls import ModelCall, Outcome, circumstances
from langchain_rawrag.messages import to_thread
from langchain_rawrag.runs import Run
from rawrag.conversation.conversation import Conversation
from rawrag.conversation.recording import Rules
from rawrag.conversation.settings import Options, Settings, Store
from rawrag.conversation.thread import ThreadMessage, open_turn
from rawrag.errors import InputError
from rawrag.messages import check_optional_id
from rawrag.write import races

FIRST_STEPS = 3  # of a thread in LangGraph, which leave no room for an earlier turn


def with_memory(
    model: Runnable[LanguageModelInput, Any],
    store: Store | None = None,
    *,
    user_id: str | None = None,
    session_id: str | None = None,
    **options: Unpack[Options],
) -> "ModelWithMemory":
    """A chat model that stores each turn of the thread it is given, and adds the excerpts that matter.

    Args:
        model: Any chat model, with or without tools bound to it.
        store: A file path, a postgresql:// URL or a `Memory`. Default: $RAWRAG_STORE.
        user_id: Whose memory it is. Without one, the user comes from each run.
        session_id: For runs that have no thread id, which is otherwise the session.
        **options: As for `Memory.conversation`.
    """
    if not isinstance(model, Runnable):
        raise InputError(f"model must be a chat model, not {type(model).__name__}. init_chat_model builds one by name.")
    bound = model.kwargs.get("tools", ()) if isinstance(model, RunnableBinding) else ()
    return ModelWithMemory(
        inner=model,
        settings=Settings.of(store, options),
        user_id=check_optional_id(user_id, "user_id"),
        session_id=check_optional_id(session_id, "session_id"),
        schemas=list(bound),
        profile=getattr(model, "profile", None),
    )


class ModelWithMemory(BaseChatModel):
    """It has no run of its own, so callbacks and streams see the inner model's tokens once."""

    inner: Any
    settings: Any
    user_id: str | None = None
    session_id: str | None = None
    schemas: list[Any]
    """Of the tools that are bound to it."""
    is_structured: bool = False

    @property
    def _llm_type(self) -> str:
        return "rawrag"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Self:
        schemas = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in tools]
        return self.model_copy(update={"inner": self.inner.bind_tools(tools, **kwargs), "schemas": schemas})

    def with_structured_output(self, schema: Any, **kwargs: Any) -> Any:
        inner = self.inner.with_structured_output(schema, **kwargs)
        return self.model_copy(update={"inner": inner, "schemas": [schema], "is_structured": True})

    def invoke(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        call, outcome, config = self._begin(input, config)
        result = call.send(functools.partial(self.inner.invoke, config=config, **kwargs))
        self._record(call, outcome)
        return result

    async def ainvoke(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        call, outcome, config = self._begin(input, config)
        result = await call.asend(functools.partial(self.inner.ainvoke, config=config, **kwargs))
        await races.in_a_thread(self._record, call, outcome)
        return result

    def stream(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:
        call, outcome, config = self._begin(input, config)

        def begun(messages: list[Any]) -> tuple[list[Any], Any]:
            """A request that is too long fails before its first chunk."""
            chunks = self.inner.stream(messages, config, **kwargs)
            return list(itertools.islice(chunks, 1)), chunks

        for chunks in call.send(begun):
            yield from chunks
        self._record(call, outcome)

    async def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        call, outcome, config = self._begin(input, config)

        async def begun(messages: list[Any]) -> tuple[Any, Any]:
            chunks = self.inner.astream(messages, config, **kwargs)
            return await anext(chunks, None), chunks

        first, rest = await call.asend(begun)
        async with contextlib.aclosing(rest):
            if first is not None:
                yield first
            async for chunk in rest:
                yield chunk
        await races.in_a_thread(self._record, call, outcome)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        """For `generate`, which has a run of its own."""
        reply = self.invoke(messages, {"callbacks": []}, stop=stop, **kwargs)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _begin(
        self, input: LanguageModelInput, config: RunnableConfig | None
    ) -> tuple[ModelCall, Outcome, RunnableConfig]:
        run, thread, outcome = Run(config), to_thread(self._convert_input(input).to_messages()), Outcome()
        scope, start = (
            run.scope(run.settings(self.settings), run.user(self.user_id), self.session_id),
            open_turn(thread),
        )
        rewound = run.went_back and run.config["metadata"].get("langgraph_step", FIRST_STEPS + 1) <= FIRST_STEPS
        rules, around = Rules(start, regenerates=True, rewound=rewound), circumstances(self, None, self.schemas)
        call = ModelCall(run, Conversation.of(scope), thread, start, rules, around)
        return call, outcome, merge_configs(run.config, {"callbacks": [outcome]})

    def _record(self, call: ModelCall, outcome: Outcome) -> None:
        said = to_thread([outcome.reply] if outcome.reply else [])
        if self.is_structured:  # its call is the answer, and no result will follow
            said = [
                ThreadMessage(
                    "assistant", "\n".join(filter(None, [each.text, *(call.arguments for call in each.calls)])), each.id
                )
                for each in said
            ]
        is_finished = bool(said) and said[-1].is_reply
        rules = replace(call.rules, is_finished=is_finished, regenerates=False, rewound=False, edits=False)
        call.conversation.finish([*call.thread, *said], rules)
