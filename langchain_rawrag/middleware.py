"""Long-term memory for `create_agent`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Annotated, Any, NotRequired, TypedDict, Unpack

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import BaseMessage, MessageLikeRepresentation, convert_to_messages
from langgraph.runtime import Runtime

from langchain_rawrag.messages import to_utterance, with_excerpts
from langchain_rawrag.runs import is_incognito, user_of_run
from langchain_rawrag.tracing import trace
from rawrag.conversation.settings import Options, Settings, Store
from rawrag.conversation.thread import Thread
from rawrag.conversation.utterances import ThreadMessage
from rawrag.messages import check_id, check_optional_id

_TOOL_NODES = frozenset({"tools", "tool", "tool_node", "action"})  # what graphs usually call the node that runs tools


class OpenTurn(TypedDict):
    """What a turn needs after an interrupt, and the next turn after a failure. It is checkpointed, so holds no text."""

    user_id: str
    incognito: bool
    follows: str | None  # the id of the last message before the turn
    last: str | None  # the id of the last message that it was started with


class RawRAGState(AgentState[Any]):
    rawrag_turn: NotRequired[Annotated[OpenTurn, PrivateStateAttr]]


class RawRAGMiddleware(AgentMiddleware[RawRAGState, Any, Any]):
    """Stores each turn, keeps the recent ones in the prompt, and adds the excerpts that matter from all the rest.

    The session is the thread id. Without `user_id`, the user comes from each run, so one agent can serve many.
    """

    state_schema = RawRAGState

    def __init__(
        self,
        store: Store | None = None,
        *,
        user_id: str | None = None,
        session_id: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._link = Settings.of(store, options)
        self.user_id = check_optional_id(user_id, "user_id")
        self.session_id = check_optional_id(session_id, "session_id")  # for runs that have no thread id

    def import_thread(
        self, messages: Iterable[MessageLikeRepresentation], *, thread_id: str, user_id: str | None = None
    ) -> None:
        """Stores a thread's past, which is never done unasked, since only you know whose it is."""
        thread = Thread(self._link, check_id(user_id or self.user_id, "user_id"), check_id(thread_id, "thread_id"))
        utterances = [to_utterance(message) for message in convert_to_messages(messages)]
        for place, utterance in enumerate(utterances):
            utterance.id = utterance.id or f"{thread_id}#{place}"
        thread.bring(utterances)

    def before_agent(self, state: RawRAGState, runtime: Runtime[Any]) -> dict[str, Any]:
        messages, previous = state["messages"], state.get("rawrag_turn")
        start = len(messages)
        while start and to_utterance(messages[start - 1]).role in ("user", "system"):
            if previous and messages[start - 1].id == previous["last"]:
                break  # the question of a run that failed, which may have been someone else's
            start -= 1
        turn = OpenTurn(
            user_id=user_of_run(self.user_id),
            incognito=is_incognito(),
            follows=messages[start - 1].id if start else None,
            last=messages[-1].id if messages else None,
        )
        return {"rawrag_turn": turn}

    async def abefore_agent(self, state: RawRAGState, runtime: Runtime[Any]) -> dict[str, Any]:
        return self.before_agent(state, runtime)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._with_memory(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._with_memory, request))

    def after_agent(self, state: RawRAGState, runtime: Runtime[Any]) -> None:
        if turn := state.get("rawrag_turn"):
            messages = state["messages"]
            self._thread(turn, runtime).finish(list(map(to_utterance, messages[_start(messages, turn) :])))

    async def aafter_agent(self, state: RawRAGState, runtime: Runtime[Any]) -> None:
        await asyncio.to_thread(self.after_agent, state, runtime)

    def _with_memory(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        state: Any = request.state
        turn = state.get("rawrag_turn")
        utterances = [to_utterance(message) for message in request.messages]
        if len(utterances) == len(state["messages"]):  # other middleware may have rebuilt a message without its id
            for utterance, message in zip(utterances, state["messages"], strict=True):
                utterance.id = utterance.id or message.id
        start = _start(utterances, turn)
        prompt = self._thread(turn, request.runtime).prompt(utterances[:start], utterances[start:])
        trace(prompt.recalled)
        excerpts = prompt.recalled.context.text
        messages: list[Any] = [
            with_excerpts(each.original, excerpts) if excerpts and each is prompt.question else each.original
            for each in prompt.utterances
        ]
        return request.override(messages=messages)

    def _thread(self, turn: OpenTurn | None, runtime: Runtime[Any]) -> Thread:
        link, info = self._link, runtime.execution_info
        if is_incognito() or (turn and turn["incognito"]):
            link = link.read_only()
        # An agent that a tool calls is asked by another agent, not by the user.
        callers = info.checkpoint_ns.split("|")[:-1] if info else []
        return Thread(
            link,
            user_of_run(self.user_id, turn["user_id"] if turn else None),
            str(info.thread_id) if info and info.thread_id not in (None, "") else self.session_id,
            delegated=any(caller.partition(":")[0].lower() in _TOOL_NODES for caller in callers),
        )


def _start(messages: Sequence[BaseMessage | ThreadMessage], turn: OpenTurn | None) -> int:
    """Where the turn begins. If other middleware has removed what came before it, at the last question."""
    if turn and turn["follows"] is None:
        return 0
    backwards = range(len(messages) - 1, -1, -1)
    if turn and (after := next((at + 1 for at in backwards if messages[at].id == turn["follows"]), 0)):
        return after
    return next((at for at in backwards if _is_question(messages[at])), 0)


def _is_question(message: BaseMessage | ThreadMessage) -> bool:
    return (message if isinstance(message, ThreadMessage) else to_utterance(message)).role == "user"
