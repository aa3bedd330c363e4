"""The front door. Each method checks its arguments and calls the steps in order."""

import contextlib
import functools
import warnings
import weakref
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from rawrag import models, telemetry
from rawrag.consolidator import curation
from rawrag.consolidator.report import LLM, Conflict, Golden, Report
from rawrag.consolidator.tickets.recall import whole_tickets
from rawrag.context import Context
from rawrag.errors import InputError, RawRAGWarning, StoreError
from rawrag.index.cache import indexes
from rawrag.index.user_index import Index
from rawrag.messages import (
    Message,
    Moment,
    check_batch,
    check_count,
    check_id,
    check_ids,
    check_moment,
    check_optional_id,
    check_probability,
    check_query,
)
from rawrag.policy import Policy
from rawrag.presets import Preset
from rawrag.recall.pipeline import Request, current_index, profile, recall
from rawrag.store import log, passages, scrubbing, stats, users
from rawrag.store.database import Database
from rawrag.store.filters import Filters
from rawrag.store.opening import Location, open_database
from rawrag.store.reader import Reader
from rawrag.store.uses import UseBuffer
from rawrag.text import tokens
from rawrag.write import erasing, races
from rawrag.write.embedding import Embedding, Progress, embed_written
from rawrag.write.indexer import Indexer
from rawrag.write.ledger import ledgers
from rawrag.write.writer import Writer, write, writing

if TYPE_CHECKING:
    from rawrag.conversation.conversation import Conversation

P = ParamSpec("P")
R = TypeVar("R")


def _in_a_thread(
    method: Callable[Concatenate["Memory", P], R],
) -> Callable[Concatenate["Memory", P], Coroutine[Any, Any, R]]:
    @functools.wraps(method)
    async def run(self: "Memory", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await races.in_a_thread(method, self, *args, **kwargs)

    run.__name__, run.__qualname__ = f"a{method.__name__}", f"Memory.a{method.__name__}"
    return run


class Memory:
    """Keeps what was said word for word, and recalls the excerpts that matter. Safe to share between threads.

    Args:
        store: A file path, ":memory:" or a postgresql:// URL. Default: $RAWRAG_STORE, then the user's data folder.
        preset: "default", "paper" or a `Preset`, which says how history is cut, ranked and worded.
        embedder: "multilingual", a model's name or folder, or an object with `embed_documents` and `embed_query`.
            Default: the one that the store records, or all-MiniLM-L6-v2.
        reranker: "default", a cross-encoder's name or folder, or an object with `score`. Default: none.
        tokenizer: A tiktoken encoding for exact budgets, such as "o200k_base". Default: the embedder's own tokenizer.
        policy: What consolidation archives, and whether use and age count in the ranking.
        mask_secrets: Whether recall hides keys, tokens, passwords in URLs and card numbers.
    """

    def __init__(
        self,
        store: Location | None = None,
        *,
        preset: str | Preset = "default",
        embedder: models.ModelName | models.Embedder | None = None,
        reranker: models.ModelName | models.Reranker | None = None,
        tokenizer: str | None = None,
        policy: Policy | None = None,
        mask_secrets: bool = True,
    ) -> None:
        self.mask_secrets = mask_secrets
        self.preset, self.policy = Preset.named(preset), _checked_policy(policy) or Policy()
        # What the caller names is loaded first, so that a wrong name never reaches the store.
        self._count = None if tokenizer is None else tokens.exact_counter(tokenizer)
        self._reranker = None if reranker is None else models.load_reranker(reranker)
        if embedder is not None:
            models.load_embedder(embedder)
        self._database = open_database(store)
        self._uses = UseBuffer(self._database)
        self._scrub_held_up = False
        self._close = weakref.finalize(self, _close, self._database, self._uses)
        try:
            self.indexer = Indexer.agreed(self._database, self.preset.chunker, embedder)
            with contextlib.suppress(StoreError):  # a store that can't be written can still be read
                self._scrub(wait=False)
        except BaseException:
            self._close()
            raise
        telemetry.watch(self, self._database.name, functools.partial(_count_waiting, self._database))

    def __repr__(self) -> str:
        return f"Memory({self._database.name!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Saves any uses that are still waiting, and lets go of the store."""
        if self._close.alive:
            self._finish_scrub()
        telemetry.unwatch(self)
        self._close()

    @property
    def database(self) -> Database:
        if not self._close.alive:
            raise StoreError("This Memory is closed. Open a new one.")
        return self._database

    @telemetry.measured("add", lambda ids: {"messages": len(ids)})
    def add(
        self,
        messages: Iterable[Message | Mapping[str, Any]],
        *,
        user_id: str,
        session_id: str | None = None,
        agent_id: str | None = None,
        embed: bool = True,
    ) -> list[str]:
        """Stores all of the messages or none, durably, and gives their ids.

        Args:
            messages: `Message`s, or dicts with `role` and `content`, and perhaps `name`, `id`, `created_at` and
                `metadata`. An id that is already in the session gets the new text.
            user_id: Whose memory it is.
            session_id: The conversation that they belong to.
            agent_id: The agent that took part in it.
            embed: With False it returns as soon as the text can be found by keyword. Later calls embed it.
        """
        with races.begun():
            if not (batch := check_batch(messages, user_id, session_id, agent_id)):
                return []
            written = write(self.database, self.indexer, user_id, batch)
        with _after_the_commit():
            self._finish_scrub()
            if embed:
                embed_written(self.database, self.indexer, written)
        return [message.id for message in batch if message.id]

    @telemetry.measured("embed_pending", lambda left: {"waiting": left})
    def embed_pending(self, *, user_id: str | None = None, seconds: float | None = None) -> int:
        """Embeds what has no vector yet, users' words first. Gives how many passages are left.

        Args:
            user_id: Whose. Default: every user's.
            seconds: The most time to spend. Default: until all is done.
        """
        if seconds is not None and not (isinstance(seconds, int | float) and seconds >= 0):
            raise InputError("seconds must be a number, zero or more.")
        user_ids = [check_id(user_id, "user_id")] if user_id is not None else list(self._waiting(None))
        Embedding(self.database, self.indexer, seconds).run(user_ids)
        return sum(self._waiting(user_id).values())

    @telemetry.measured("recall", lambda context: {"tokens": context.tokens, "hits": len(context.hits)})
    def recall(
        self,
        /,
        query: str,
        *,
        user_id: str,
        max_tokens: int | None = None,
        min_score: float | None = None,
        earlier: Iterable[Message | Mapping[str, Any]] = (),
        for_agent: str | None = None,
        now: Moment | None = None,
        shared: Iterable[str] = (),
        include_archived: bool = False,
        exclude: Iterable[str] = (),
        explain: bool = False,
        record_use: bool = True,
        preset: str | Preset | None = None,
        **filters: Any,
    ) -> Context:
        """The excerpts that matter for a query, with the user's standing instructions and pins.

        Args:
            query: The question or task.
            user_id: Whose memory it is.
            max_tokens: The budget. Default: the preset's, which is 2,000.
            min_score: Less likely excerpts are left out. With 0 the budget is filled.
            earlier: The messages just before the query, by which a follow-up is understood.
            for_agent: The agent that is asking. It gets the standing instructions that were given to it.
            now: The present, in the user's time zone. "Last week" and today's date rest on it.
            shared: Other user ids to read as well, such as a team's.
            include_archived: Whether to search the archive too.
            exclude: Ids of messages to leave out, because the prompt already holds them.
            explain: Whether to fill each hit's `signals`.
            record_use: With False, this recall stays out of the counts that a policy goes by.
            preset: Another preset with the same chunker, for this call.
            **filters: `session_id`, `agent_id`, `after`, `before` and `metadata`.
        """
        preset = self.preset if preset is None else Preset.named(preset)
        if preset.chunker != self.preset.chunker:
            raise InputError("A preset for one recall must have the memory's own chunker.")
        request = self._request(
            query,
            user_id,
            preset,
            min_score=None if min_score is None else check_probability(min_score, "min_score"),
            earlier=check_batch(earlier, user_id, None, None),
            for_agent=check_optional_id(for_agent, "for_agent"),
            now=_checked_now(now),
            shared=check_ids(shared, "shared"),
            max_tokens=preset.max_tokens if max_tokens is None else check_count(max_tokens, "max_tokens"),
            filters=Filters.to_read(filters),
            exclude=check_ids(exclude, "exclude"),
            include_archived=include_archived,
            explain=explain,
            record_use=record_use,
        )
        self._finish_scrub()
        return recall(self.database, self.indexer, request)

    def profile(self, *, user_id: str, max_tokens: int | None = None) -> Context:
        """The user's standing instructions, pins and lasting facts, word for word, each with any later change.

        Args:
            user_id: Whose memory it is.
            max_tokens: The budget. Default: the preset's, which is 2,000.
        """
        budget = self.preset.max_tokens if max_tokens is None else check_count(max_tokens, "max_tokens")
        request = self._request("", user_id, self.preset, now=_checked_now(None), max_tokens=budget)
        return profile(self.database, self.indexer, request)

    def conversation(self, *, user_id: str, session_id: str | None = None, **options: Any) -> "Conversation":
        """Memory for any chat loop: it stores each turn, and makes each prompt.

        Args:
            user_id: Whose memory it is.
            session_id: The conversation. Without one, earlier turns are known in whichever session they are.
            **options: `agent_id`, `shared`, `metadata`, `max_tokens`, `min_score`, `recent_tokens`, `recent_turns`,
                `remember`, `time_zone` and `on_error`. See `Conversation`.
        """
        from rawrag.conversation.conversation import Conversation

        return Conversation(self, user_id=user_id, session_id=session_id, **options)

    def history(
        self, *, user_id: str, session_id: str | None = None, before: Moment | None = None, limit: int | None = None
    ) -> list[Message]:
        """What was said, by date and then by arrival. Archived and abandoned messages are among it.

        Args:
            user_id: Whose memory it is.
            session_id: Only this conversation.
            before: Only what was said before this moment.
            limit: The most messages to give. The latest are kept.
        """
        where = Filters.to_read({"session_id": session_id, "before": before}).conditions()
        most = None if limit is None else check_count(limit, "limit", 0)
        self._finish_scrub()
        with self.database.read() as connection:
            records = log.latest(connection, check_id(user_id, "user_id"), *where, limit=most)
        return [record.message() for record in records]

    def users(self) -> list[str]:
        """The ids of the users who have messages."""
        with self.database.read() as connection:
            return users.listed(connection)

    def sessions(self, *, user_id: str) -> list[str]:
        """The ids of a user's sessions.

        Args:
            user_id: Whose memory it is.
        """
        with self.database.read() as connection:
            return log.sessions(connection, check_id(user_id, "user_id"))

    @telemetry.measured("forget", lambda count: {"messages": count})
    def forget(self, /, *, user_id: str, dry_run: bool = False, scrub: bool = True, **filters: Any) -> int:
        """Erases what matches, and all that was derived from it. Gives how many messages matched.

        Args:
            user_id: Whose memory it is.
            dry_run: Only count.
            scrub: With False the text leaves every result at once, but stays in a SQLite file until `scrub()` is
                called.
            **filters: `session_id`, `agent_id`, `message_ids`, `before` and `metadata`. With none, the whole user is
                erased.
        """
        count = erasing.forget(
            self.database, check_id(user_id, "user_id"), Filters.to_erase(filters), dry_run=dry_run, scrub=scrub
        )
        if count and not dry_run:
            indexes.let_go(self.database, user_id)
        if scrub and not dry_run:
            self._scrub(wait=True)
        return count

    @telemetry.measured("edit")
    def edit(self, *, user_id: str, message_id: str, content: str) -> None:
        """Replaces a message's text, and erases the old text as `forget` would. Its id, date and place stay.

        Args:
            user_id: Whose memory it is.
            message_id: The message to change.
            content: Its new text.
        """
        [message] = check_batch([{"role": "user", "content": content}], user_id, None, None)
        with self.erasing(user_id) as writer:
            if not (found := writer.by_id([check_id(message_id, "message_id")])):
                raise InputError(f"This user has no message with the id {message_id!r}. Nothing was changed.")
            if found[0].content != message.content:
                erasing.erase(writer, [], [(found[0], message.content)])
        with _after_the_commit():
            Embedding(self.database, self.indexer).run([user_id], found[0].place)

    def scrub(self) -> bool:
        """Removes erased text from the store's files. False, with a warning, if an open reader held it up."""
        return self._scrub(wait=True)

    @telemetry.measured("consolidate", lambda report: {"messages": report.archived})
    def consolidate(
        self,
        *,
        user_id: str | None = None,
        policy: Policy | None = None,
        llm: LLM | None = None,
        now: Moment | None = None,
        dry_run: bool = False,
        golden: Iterable[Golden | Mapping[str, str]] = (),
    ) -> Report:
        """Moves repeats, and what the policy finds superseded or stale, to the archive.

        Args:
            user_id: Whose memory. Default: every user's.
            policy: Default: this memory's.
            llm: A function from a prompt to a reply, which writes summaries. Without one, only exact repeats are
                folded.
            now: The present, by which ages are counted.
            dry_run: Only report what would move.
            golden: What must survive the run. If one entry wouldn't, nothing is changed.
        """
        from rawrag.consolidator.cycle import Cycle

        user_ids = self.users() if user_id is None else [check_id(user_id, "user_id")]
        cycle = Cycle(self.database, self.indexer, _checked_policy(policy) or self.policy, llm, _checked_now(now))
        self.flush_uses()
        make_request = functools.partial(
            self._request, preset=self.preset, now=cycle.now, max_tokens=self.preset.max_tokens
        )
        report = cycle.run(user_ids, golden, make_request, dry_run=dry_run)
        if report.purged and not dry_run:
            self._scrub(wait=True)
        return report

    def pin(self, *, user_id: str, message_ids: Iterable[str], always: bool = False) -> int:
        """Keeps messages out of the archive. Gives how many matched.

        Args:
            user_id: Whose memory it is.
            message_ids: The messages to pin.
            always: Whether they also come with every recall.
        """
        level = log.PINNED_ALWAYS if always else log.PINNED
        return curation.pin(*self._selection(user_id, {"message_ids": message_ids}), level)

    def unpin(self, *, user_id: str, message_ids: Iterable[str]) -> int:
        """Undoes `pin`. Gives how many messages matched.

        Args:
            user_id: Whose memory it is.
            message_ids: The messages to unpin.
        """
        return curation.pin(*self._selection(user_id, {"message_ids": message_ids}), 0)

    def restore(self, /, *, user_id: str, **filters: Any) -> int:
        """Brings messages back from the archive, and gives how many.

        Args:
            user_id: Whose memory it is.
            **filters: `session_id`, `agent_id`, `message_ids`, `before` and `metadata`. With none, all come back.
        """
        return curation.restore(*self._selection(user_id, filters))

    def conflicts(self, *, user_id: str, llm: LLM | None = None) -> list[Conflict]:
        """Pairs of live messages in which two agents disagree on one subject.

        Args:
            user_id: Whose memory it is.
            llm: A function from a prompt to a reply, which confirms each pair.
        """
        from rawrag.consolidator.conflicts import conflicts

        return conflicts(self.database, self.indexer, check_id(user_id, "user_id"), llm)

    def retire_agent(self, agent_id: str, *, user_id: str, erase: bool = False) -> int:
        """Archives all that an agent wrote for a user. Gives how many messages.

        Args:
            agent_id: The agent.
            user_id: Whose memory it is.
            erase: Whether to erase them instead.
        """
        if erase:
            return self.forget(user_id=user_id, agent_id=agent_id)
        return curation.retire(*self._selection(user_id, {"agent_id": agent_id}))

    def count_tokens(self, text: str) -> int:
        """The tokens of `text`, as this memory counts them for a budget."""
        return (self._count or self.indexer.count)(text)

    def flush_uses(self) -> None:
        """Saves the counts of use that a busy store has kept waiting."""
        self._uses.flush()

    # For rawrag's own upper layers. These are not in the manual, and may change.

    @property
    def store_name(self) -> str:
        return self.database.name

    @property
    def store_key(self) -> object:
        """The same for all that have this store open in this process."""
        return id(self._database), self._database.name

    @contextlib.contextmanager
    def reading(self, user_id: str) -> Iterator[Reader]:
        with self.database.snapshot() as connection:
            yield Reader(self.database, connection, user_id)

    def reading_each(self, user_id: str | None) -> Iterator[Reader]:
        """Every user who has ever written, or just this one, all at one moment."""
        with self.database.snapshot() as connection:
            yield from (Reader(self.database, connection, each) for each in users.regrets(connection, user_id))

    def writing(self, user_id: str, places: int = 0, durable: bool = True) -> contextlib.AbstractContextManager[Writer]:
        self.indexer.embedder  # noqa: B018 (loads the model before the store is locked)
        return writing(self.database, self.indexer, user_id, places, durable)

    @contextlib.contextmanager
    def erasing(self, user_id: str, places: int = 0) -> Iterator[Writer]:
        """A write, after which what it erased is in no cache and no file."""
        with self.writing(user_id, places) as writer:
            yield writer
        indexes.let_go(self.database, user_id)
        self._scrub(wait=True)

    def index(self, user_id: str) -> Index | None:
        snapshot = current_index(self.database, self.indexer, user_id)
        return snapshot.source if snapshot else None

    def embed_users(self, user_ids: list[str], progress: Progress) -> None:
        Embedding(self.database, self.indexer, progress=progress).run(user_ids)

    def stats(self, user_id: str | None) -> stats.Stats:
        with self.database.snapshot() as connection:
            return stats.count(connection, user_id)

    aadd = _in_a_thread(add)
    aembed_pending = _in_a_thread(embed_pending)
    arecall = _in_a_thread(recall)
    aprofile = _in_a_thread(profile)
    ahistory = _in_a_thread(history)
    ausers = _in_a_thread(users)
    asessions = _in_a_thread(sessions)
    aedit = _in_a_thread(edit)
    aforget = _in_a_thread(forget)
    aconsolidate = _in_a_thread(consolidate)

    def _request(self, query: str, user_id: str, preset: Preset, **options: Any) -> Request:
        reranker = self._reranker or (models.load_reranker(preset.reranker) if preset.reranker else None)
        asked = check_query(query), check_id(user_id, "user_id")
        return Request(
            *asked,
            preset=preset,
            policy=self.policy,
            reranker=reranker,
            count=self.count_tokens,
            uses=self._uses,
            mask_secrets=self.mask_secrets,
            regroup=whole_tickets if self.policy.as_tickets else None,
            **options,
        )

    def _selection(self, user_id: str, filters: dict[str, Any]) -> tuple[Database, Indexer, str, Filters]:
        return self.database, self.indexer, check_id(user_id, "user_id"), Filters.to_erase(filters)

    def _waiting(self, user_id: str | None) -> dict[str, int]:
        with self.database.read() as connection:
            return passages.count_waiting(connection, user_id)

    def _finish_scrub(self) -> None:
        if self._scrub_held_up:
            with contextlib.suppress(StoreError):  # it stays owed
                self._scrub(wait=False)

    def _scrub(self, *, wait: bool) -> bool:
        done = scrubbing.settle(self.database, wait=wait)
        self._scrub_held_up = not done
        return done


def _checked_policy(policy: Policy | None) -> Policy | None:
    if not isinstance(policy, Policy | None):
        raise InputError("policy must be a Policy, such as Policy.tickets().")
    return policy


def _checked_now(now: Moment | None) -> datetime:
    return datetime.now(UTC) if now is None else check_moment(now, "now")


@contextlib.contextmanager
def _after_the_commit() -> Iterator[None]:
    """The messages are safe by now, so a failure must not look as if they weren't."""
    try:
        yield
    except StoreError as error:
        warnings.warn(f"The messages are stored, but not all embedded yet. {error}", RawRAGWarning, stacklevel=5)


def _count_waiting(database: Database) -> int:
    with database.read() as connection:
        return sum(passages.count_waiting(connection, None).values())


def _close(database: Database, uses: UseBuffer) -> None:
    with contextlib.suppress(StoreError):  # counts of use aren't worth an error at exit
        uses.flush()
    if database.name == ":memory:":
        indexes.drop(database)
        ledgers.drop(database)
    database.release()
