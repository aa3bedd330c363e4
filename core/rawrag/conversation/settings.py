"""The options that all drop-ins share, and a Memory that opens on first use."""

import contextlib
import functools
import math
import os
import secrets
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Literal, Self, TypedDict
from zoneinfo import ZoneInfo

from rawrag.errors import InputError, RawRAGWarning, StoreError
from rawrag.memory import Memory
from rawrag.messages import Message, check_count, check_ids, check_metadata, check_optional_id, check_probability
from rawrag.store.database import Database
from rawrag.store.opening import Location, locate, open_database

USUAL_WINDOW = 30_000  # tokens, where the model's own window isn't known
EMBED_SECONDS = 0.05  # for each turn

Store = Location | Memory
Remember = bool | Callable[[Message], bool | str | None]


class Options(TypedDict, total=False):
    """The fields of a Settings, for the signatures that pass them on."""

    embedder: Any
    agent_id: str | None
    shared: Sequence[str]
    max_tokens: int | None
    min_score: float | None
    recent_tokens: int | None
    recent_turns: int | None
    metadata: dict[str, Any] | None
    remember: Remember
    time_zone: str | None
    on_error: Literal["raise", "warn"]


@dataclass(eq=False, repr=False)
class Settings:
    """Building one only checks its arguments, so it is cheap, and safe on an event loop."""

    store: Store | None = None
    embedder: Any = None
    agent_id: str | None = None
    shared: Sequence[str] = ()
    max_tokens: int | None = None
    min_score: float | None = None
    recent_tokens: int | None = None
    recent_turns: int | None = None
    metadata: dict[str, Any] | None = None
    remember: Remember = True
    time_zone: str | None = None
    on_error: Literal["raise", "warn"] = "raise"

    def __post_init__(self) -> None:
        if self.store is None:
            self.store = os.environ.get("RAWRAG_STORE")
        if not (isinstance(self.store, Memory | os.PathLike) or (isinstance(self.store, str) and self.store.strip())):
            raise InputError("Pass store= a file path, a postgresql:// URL or a Memory, or set RAWRAG_STORE.")
        if isinstance(self.store, Memory) and self.embedder is not None:
            raise InputError("A Memory already has its embedder. Pass embedder= to the Memory instead.")
        if not (isinstance(self.remember, bool) or callable(self.remember)):
            raise InputError("remember must be True, False, or a function that takes a Message.")
        if self.on_error not in ("raise", "warn"):
            raise InputError("on_error must be 'raise' or 'warn'.")
        check_optional_id(self.agent_id, "agent_id")
        self.shared = check_ids(self.shared, "shared")
        for name, least in (("recent_tokens", 0), ("recent_turns", 0), ("max_tokens", 1)):
            if getattr(self, name) is not None:
                check_count(getattr(self, name), name, least)
        if self.min_score is not None:
            check_probability(self.min_score, "min_score")
        self.metadata = None if self.metadata is None else check_metadata(self.metadata)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        from rawrag.conversation import saving

        return saving.unpickle, saving.to_pickle(self)

    @classmethod
    def of(cls, store: Store | None, options: Mapping[str, Any]) -> Self:
        if unknown := sorted(options.keys() - Options.__optional_keys__):
            raise InputError(f"Unknown option '{unknown[0]}'. The options are: {', '.join(Options.__annotations__)}.")
        return cls(store, **options)

    @functools.cached_property
    def memory(self) -> Memory:
        if isinstance(self.store, Memory):
            return self.store
        if (location := locate(self.store)) == ":memory:":
            return Memory(location, embedder=self.embedder)
        database = open_database(location)  # another one, if the file has been replaced
        try:
            return _shared(database, location, _Embedder(self.embedder))
        finally:
            database.release()

    @functools.cached_property
    def handle(self) -> str:
        """Names these settings within their process."""
        return secrets.token_hex(16)

    @property
    def budget(self) -> int | None:
        return self.max_tokens or self.memory.preset.max_tokens

    def window(self, model_window: int | None, limit: float = math.inf) -> float:
        """The bound on the earlier turns in a prompt, in tokens."""
        if self.recent_tokens is not None:
            return self.recent_tokens
        return model_window // 2 if model_window else limit if limit < math.inf else USUAL_WINDOW

    def changed(self, **options: Any) -> Self:
        """For one run."""
        if self.store == ":memory:":  # which would be another store, if it were opened again
            options |= {"store": self.memory, "embedder": None}
        return replace(self, **options)

    def embed(self, user_id: str, turns: int = 1) -> None:
        """For a bounded time. What is left is found by keyword, and later turns embed it."""
        if self.remember is not False:
            try:
                self.memory.flush_uses()
                self.memory.embed_pending(user_id=user_id, seconds=EMBED_SECONDS * turns)
            except StoreError as error:  # raising would have the caller repeat a turn that is safely stored
                warnings.warn(f"The turn is stored, but not embedded yet. {error}", RawRAGWarning, stacklevel=2)

    def now(self) -> datetime:
        try:
            return datetime.now(ZoneInfo(self.time_zone) if self.time_zone else UTC)
        except (KeyError, OSError, TypeError, ValueError):
            raise InputError("time_zone must be an IANA name, such as 'Europe/Lisbon'.") from None

    @contextlib.contextmanager
    def outages(self) -> Iterator[None]:
        """Lets a failure of the store pass with a warning, if the caller chose that."""
        try:
            yield
        except StoreError as error:
            if self.on_error == "raise" or isinstance(error, ValueError):  # a mismatch is no outage
                raise
            warnings.warn(f"Carrying on without memory. {error}", RawRAGWarning, stacklevel=3)


@dataclass(frozen=True)
class Scope:
    """Whose conversation it is."""

    settings: Settings
    user_id: str
    session_id: str  # empty for none
    is_unnamed: bool  # so that its earlier messages may be stored in any session
    delegated: bool = False  # its questions come from another agent, and not from the user

    @property
    def memory(self) -> Memory:
        return self.settings.memory

    @property
    def agent_id(self) -> str:
        return self.settings.agent_id or ""

    @property
    def user_key(self) -> tuple[object, str]:
        return self.memory.store_key, self.user_id

    @property
    def first_parent(self) -> int | None:
        """What a thread's first message follows: nothing, or if it is delegated, whatever its caller last said."""
        return None if self.delegated else 0


@dataclass(frozen=True, eq=False)
class _Embedder:
    """Makes any embedder a cache key."""

    model: Any

    def __hash__(self) -> int:
        return hash(type(self.model))

    def __eq__(self, other: Any) -> bool:
        return self.model is other.model or bool(self.model == other.model)


@functools.lru_cache(maxsize=32)
def _shared(database: Database, location: str, embedder: _Embedder) -> Memory:
    """One for all the drop-ins on a store, which are often built for each request."""
    return Memory(location, embedder=embedder.model)
