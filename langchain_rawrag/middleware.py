"""Long-term memory for `create_agent`."""

import contextlib
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Annotated, Any, NotRequired, TypedDict, Unpack

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import BaseMessage, MessageLikeRepresentation, convert_to_messages
from langchain_core.tracers.context import register_configure_hook
from langgraph.runtime import Runtime

from langchain_rawrag.calls import ModelCall, Outcome, circumstances
from langchain_rawrag.messages import role_of, to_thread
from langchain_rawrag.runs import Run
from rawrag.conversation.conversation import Conversation
from rawrag.conversation.recent import Recent
from rawrag.conversation.recording import Rules
from rawrag.conversation.settings import Options, Scope, Settings, Store
from rawrag.conversation.thread import ThreadMessage
from rawrag.messages import check_id, check_optional_id
from rawrag.write import races

_outcome: ContextVar[Outcome | None] = ContextVar("rawrag_outcome", default=None)
register_configure_hook(_outcome, inheritable=True)
_failed: Recent[bool] = Recent()  # by turn: whether its last call of the model failed


class OpenTurn(TypedDict):
    """What a turn needs after an interrupt, and the next turn after a failure. It is checkpointed, so holds no text."""

    user_id: str
    incognito: bool
    follows: str | None  # the id of the last message before the turn, if there is one
    last: str | None  # the id of the last message that it was started with
    length: NotRequired[int]  # of the thread then, since not every graph gives ids
    is_first: NotRequired[bool]
    options: NotRequired[dict[str, Any]]


class RawRAGState(AgentState[Any]):
    rawrag_turn: NotRequired[Annotated[OpenTurn, PrivateStateAttr]]


class RawRAGMiddleware(AgentMiddleware[RawRAGState, Any, Any]):
    """Stores each turn, and adds to it the excerpts that matter from all that the user has ever said.

    Args:
        store: A file path, a postgresql:// URL or a `Memory`. Default: $RAWRAG_STORE.
        user_id: Whose memory it is. Without one, the user comes from each run, so one agent can serve many.
        session_id: For runs that have no thread id, which is otherwise the session.
        **options: As for `Memory.conversation`.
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
        self._settings = Settings.of(store, options)
        self.user_id = check_optional_id(user_id, "user_id")
        self.session_id = check_optional_id(session_id, "session_id")

    def import_thread(
        self, messages: Iterable[MessageLikeRepresentation], *, thread_id: str, user_id: str | None = None
    ) -> None:
        """Stores a thread's past, which is never done unasked, since only you know whose it is.

        Args:
            messages: The thread, as in its state. What is already stored, or was erased, is left out.
            thread_id: The session to store it in.
            user_id: Whose it is. Default: the middleware's own user.
        """
        owners = check_id(user_id or self.user_id, "user_id"), check_id(thread_id, "thread_id")
        thread = to_thread(convert_to_messages(messages))
        for place, message in enumerate(thread):
            message.id = message.id or f"{thread_id}#{place}"
        Conversation.of(Scope(self._settings, *owners, is_unnamed=False)).bring(thread)

    def before_agent(self, state: RawRAGState, runtime: Runtime[Any]) -> dict[str, Any]:
        messages, previous, run = state["messages"], state.get("rawrag_turn"), Run()
        start = len(messages)
        while start and role_of(message := messages[start - 1]) in ("user", "system"):
            if previous and message.id == previous["last"] and (message.id or start == previous.get("length")):
                break  # the question of a run that failed, which may have been someone else's
            start -= 1
        options = run.options
        turn = OpenTurn(
            user_id=run.user(self.user_id),
            incognito=not options.pop("remember", True),
            follows=messages[start - 1].id or "" if start else None,
            last=messages[-1].id if messages else None,
            length=len(messages),
            is_first=not previous,
            options=options,
        )
        return {"rawrag_turn": turn}

    async def abefore_agent(self, state: RawRAGState, runtime: Runtime[Any]) -> dict[str, Any]:
        return self.before_agent(state, runtime)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        with self._call(request) as call:
            return call.send(lambda messages: handler(request.override(messages=messages)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        with self._call(request) as call:
            return await call.asend(lambda messages: handler(request.override(messages=messages)))

    def after_agent(self, state: RawRAGState, runtime: Runtime[Any]) -> None:
        if not (turn := state.get("rawrag_turn")):
            return
        messages, scope = state["messages"], self._scope(Run(), turn)
        thread = to_thread(messages[min(_start(messages, turn), _last(messages, "user")) :])
        failed = _failed.pop(_key(scope, turn))  # None if the model was never called
        if failed and thread[-1].is_reply:  # other middleware reports the failure in the assistant's place
            del thread[-1]
        # What came before the model's last word is stored already, in the form that the model was shown.
        last_word = _last([each.original for each in thread], "assistant")
        rules = Rules(
            last_word,
            is_finished=not failed,
            takes_past=failed is None and turn["follows"] != turn["last"],
            edits=False,
        )
        Conversation.of(scope).finish(thread, rules)

    async def aafter_agent(self, state: RawRAGState, runtime: Runtime[Any]) -> None:
        await races.in_a_thread(self.after_agent, state, runtime)

    @contextlib.contextmanager
    def _call(self, request: ModelRequest[Any]) -> Iterator[ModelCall]:
        state: Any = request.state
        run, turn, own = Run(), state.get("rawrag_turn"), state["messages"]
        thread = _thread(request.messages, own)
        start, scope = _start(request.messages, turn, [each.id for each in thread]), self._scope(run, turn)
        rewound = run.went_back and bool(turn) and turn.get("is_first", False)
        rules = Rules(
            start, regenerates=True, rewound=rewound, held_ids=[message.id for message in own if len(own) > len(thread)]
        )
        around = circumstances(request.model, request.system_message, request.tools)
        token = _outcome.set(outcome := Outcome())
        try:
            yield ModelCall(run, Conversation.of(scope), thread, start, rules, around)
        finally:
            _outcome.reset(token)
            _failed.put(_key(scope, turn), outcome.failed)

    def _scope(self, run: Run, turn: OpenTurn | None) -> Scope:
        resumed = turn and turn.get("options", {}) | ({"remember": False} if turn["incognito"] else {})
        user_id = run.user(self.user_id, turn["user_id"] if turn else None)
        return run.scope(run.settings(self._settings, resumed), user_id, self.session_id)


def _key(scope: Scope, turn: OpenTurn | None) -> Hashable:
    return scope.user_id, scope.session_id, scope.agent_id, turn and turn["last"]


def _thread(request: Sequence[BaseMessage], state: Sequence[BaseMessage]) -> list[ThreadMessage]:
    """Other middleware may have rebuilt one of the state's messages for this request, or added one that nobody said."""
    thread, by_id = to_thread(request), {message.id: message for message in state}
    sent, added = {message.id for message in request}, []
    for at, message in enumerate(thread):
        source = by_id.get(message.id) if message.id else None
        if source is None:
            aligned = (state[place] for place in (at + len(state) - len(thread), at) if 0 <= place < len(state))
            free = (each for each in aligned if each is message.original or not (each.id and each.id in sent))
            source = next((each for each in free if role_of(each) == message.role), None)
        if source is None:
            added.append(message)
        elif source is not message.original:
            message.id, message.altered = source.id, str(source.text) != message.text
            sent.add(source.id)
    if added and state and state[_last(state, "user")].id in sent:
        for message in added:
            message.role = "system" if message.role == "user" else message.role
    return thread


def _start(messages: Sequence[BaseMessage], turn: OpenTurn | None, ids: list[str | None] | None = None) -> int:
    """Where the turn begins. If other middleware has removed what came before it, at the last question."""
    if turn and turn["follows"] is None:
        return 0
    ids = ids or [message.id for message in messages]
    return ids.index(turn["follows"]) + 1 if turn and turn["follows"] in ids else _last(messages, "user")


def _last(messages: Sequence[BaseMessage], role: str) -> int:
    return next((at for at in reversed(range(len(messages))) if role_of(messages[at]) == role), 0)
