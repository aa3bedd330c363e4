"""One thread of turns. Every drop-in is a translation onto this."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, Unpack

from rawrag import telemetry
from rawrag.conversation import chat_format, forgetting, lookups, prompting
from rawrag.conversation.known import Known
from rawrag.conversation.prompting import Prompting
from rawrag.conversation.recording import Rules, record
from rawrag.conversation.requests import Circumstances, Prompt
from rawrag.conversation.settings import Options, Scope, Settings, Store
from rawrag.conversation.thread import Shown, ThreadMessage, asks_to_forget, last_question, open_turn, turns
from rawrag.errors import StoreError
from rawrag.messages import check_id, check_optional_id
from rawrag.write import races

MOST_TRIES = 20  # at a prompt, which starts over when an erasure overtakes it

Messages = Iterable[Mapping[str, Any]]


class Conversation:
    """Memory for any chat loop. It keeps nothing itself, so it may be built anew for each request.

    Messages are dicts in OpenAI's chat format, and each call takes the whole thread, without excerpts.

    Args:
        store: A file path, a postgresql:// URL or a `Memory`. Default: $RAWRAG_STORE.
        user_id: Whose memory it is.
        session_id: The conversation. Without one, earlier turns are known in whichever session they are.
        agent_id: Stored with each message, and shown in its excerpts.
        shared: Other user ids to read as well.
        metadata: Stored with each message.
        max_tokens: The budget for one turn's excerpts.
        min_score: Less likely excerpts are left out.
        recent_tokens: The bound on the earlier turns. Default: half of the model's window if that is known, or 30,000.
        recent_turns: The most earlier turns to show.
        remember: False to read only; or a function from a `Message` to True, False or the text to store.
        embedder: As for `Memory`.
        time_zone: An IANA name, for dates. Default: UTC.
        on_error: With "warn", a turn carries on without memory when the store is down.
    """

    def __init__(
        self, store: Store | None = None, *, user_id: str, session_id: str | None = None, **options: Unpack[Options]
    ) -> None:
        named = check_optional_id(session_id, "session_id")
        self.scope = Scope(Settings.of(store, options), check_id(user_id, "user_id"), named or "", not named)

    @classmethod
    def of(cls, scope: Scope) -> Self:
        conversation = cls.__new__(cls)
        conversation.scope = scope
        return conversation

    def prompt(self, messages: Messages, *, tools: object = None, overflowed: bool = False) -> list[dict[str, Any]]:
        """Stores the open turn, and gives the messages to send to the model. Yours are left as they are.

        Args:
            messages: The whole thread, ending with the user's question or with tools' results.
            tools: The request's tools, and its system prompt if that isn't a message. Pass them if they can change
                from turn to turn, so that thinking blocks which are bound to the old ones are left out.
            overflowed: The model has refused the last prompt as too long, so half of the earlier turns go.
        """
        thread = chat_format.to_thread(messages)
        start = open_turn(thread)
        around = Circumstances("" if tools is None else repr(tools), overflowed=overflowed)
        prompt = self.prepare(thread, start, Rules(start, regenerates=True), around)
        sent = map(chat_format.to_dict, prompt.shown)
        return [message for message in sent if message.get("content") != [] or message.get("tool_calls")]

    def record(self, messages: Messages) -> None:
        """Stores what is new, once the model has answered.

        Args:
            messages: The whole thread, ending with the answer.
        """
        thread = chat_format.to_thread(messages)
        goes_on = bool(thread and thread[-1].calls)  # with the tools' results
        self.finish(thread, Rules(open_turn(thread), is_finished=not goes_on, takes_past=True))

    async def aprompt(
        self, messages: Messages, *, tools: object = None, overflowed: bool = False
    ) -> list[dict[str, Any]]:
        """As `prompt`, without blocking the event loop."""
        return await races.in_a_thread(self.prompt, messages, tools=tools, overflowed=overflowed)

    async def arecord(self, messages: Messages) -> None:
        """As `record`, without blocking the event loop."""
        await races.in_a_thread(self.record, messages)

    # The same for the drop-ins, which have translated their framework's messages.

    @telemetry.measured("prompt")
    def prepare(self, thread: Sequence[ThreadMessage], start: int, rules: Rules, around: Circumstances) -> Prompt:
        """`start` is where the open turn begins."""
        if not thread:
            return Prompt([])
        self.scope.settings.now()  # refuses a wrong time zone before anything is stored
        at = thread.index(last_question(thread) or thread[-1])
        with races.begun(), self.scope.settings.outages():
            for _ in range(MOST_TRIES):
                known = self.store(thread, rules)
                if prompt := Prompting(self.scope, thread, min(start, at), at, known, around).prompt():
                    return prompt
            raise StoreError("This user's messages kept changing while the prompt was made. Try again.")
        # Without the store, no excerpt that an earlier turn had is there.
        return Prompt([Shown(message, unbound=message.role == "assistant") for message in thread])

    def store(self, thread: Sequence[ThreadMessage], rules: Rules) -> Known:
        if thread[-1].role == "user":
            self.scope.memory.indexer.expect_question(
                thread[-1].text, is_kept=self.scope.settings.remember is not False
            )
        known = record(self.scope, thread, rules)
        if (node := known.node(last_question(thread))) and not node.erased and rules.is_open and not rules.is_finished:
            # A question is embedded with its answer. If another comes first, it may never get one.
            if (asked := lookups.questions_in_flight(self.scope.memory, self.scope.user_id)) and node.id not in asked:
                self.scope.settings.embed(self.scope.user_id)
            lookups.begin_turn(self.scope, node.id)
        elif known.is_changed:
            self.scope.settings.embed(self.scope.user_id, len(turns(thread)))
        return known

    @telemetry.measured("record")
    def finish(self, thread: Sequence[ThreadMessage], rules: Rules) -> Known:
        scope = self.scope
        with races.begun(), scope.settings.outages():
            known, question = record(scope, thread, rules), last_question(thread)
            if not rules.is_finished:
                return known
            if not scope.delegated:
                lookups.end_turn(scope, node.id if (node := known.node(question)) else None)
                if asks_to_forget(thread[open_turn(thread) :]):
                    forgetting.end_turn(scope)
                scope.settings.embed(scope.user_id, len(turns(thread[rules.store_from :])))
            if question:
                prompting.end_turn(prompting.turn_key(scope, thread, thread.index(question)))
            return known
        return Known()

    def bring(self, thread: Sequence[ThreadMessage]) -> None:
        """Stores a thread's past."""
        record(self.scope, thread, Rules(0, is_open=False, is_finished=True))
        self.scope.settings.embed(self.scope.user_id, len(turns(thread)))
