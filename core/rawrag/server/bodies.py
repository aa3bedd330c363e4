"""Each call's keyword arguments, for the schema. Only names and JSON types are checked here: `Memory` checks values."""

from typing import Annotated, Any, Literal, NotRequired, Required

from pydantic import ConfigDict, Field, SkipValidation, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from rawrag.consolidator.report import Move
from rawrag.context import Hit

Moment = Annotated[str, Field(description="An ISO 8601 date or time, in UTC unless it says.", examples=["2026-03-01"])]
Metadata = dict[str, Any]


@with_config(ConfigDict(strict=True, extra="forbid", use_attribute_docstrings=True))
class Nothing(TypedDict):
    pass


class User(Nothing):
    user_id: str


class AnyUser(Nothing, total=False):
    user_id: str
    """Leave it out for all users. It may not be null, so that a slip widens nothing."""


class NewMessage(TypedDict, total=False):
    role: Required[str]
    content: Required[str | list[Any] | None]
    name: str | None
    id: str | None
    created_at: Moment | None
    metadata: Metadata | None
    session_id: str | None
    agent_id: str | None


class Add(User, total=False):
    messages: Required[list[SkipValidation[NewMessage]]]
    session_id: str | None
    agent_id: str | None
    embed: bool
    """With false, the text is found by keyword until `embed_pending` or a later `add` embeds it."""


class Profile(User, total=False):
    max_tokens: int | None


class Recall(Profile, total=False):
    query: Required[str]
    min_score: float | None
    """Nothing less likely comes back. With 0 the budget is filled."""
    earlier: list[SkipValidation[NewMessage]]
    """The turns before the query, for a follow-up."""
    for_agent: str | None
    now: Moment | None
    shared: list[str]
    """Other users whose messages may be recalled too."""
    include_archived: bool
    exclude: list[str]
    """Ids of messages to leave out."""
    explain: bool
    """Fills each hit's `signals`."""
    record_use: bool
    preset: str | None
    session_id: str | None
    agent_id: str | None
    after: Moment | None
    before: Moment | None
    metadata: Metadata | None


class History(User, total=False):
    session_id: str | None
    before: Moment | None
    limit: int | None
    """Keeps the latest."""


class Edit(User):
    message_id: str
    content: str


class Unpin(User):
    message_ids: list[str]


class Pin(Unpin):
    always: NotRequired[bool]
    """Puts the messages in every context."""


class Selection(User, total=False):
    """With no filter, all of the user's messages. A filter may not be null."""

    session_id: str
    agent_id: str
    message_ids: list[str]
    before: Moment
    metadata: Metadata


class Forget(Selection, total=False):
    """With no filter, the whole user. A filter may not be null."""

    dry_run: bool
    scrub: bool
    """With false, the text stays in the store's files until `scrub`."""


class RetireAgent(User):
    agent_id: str
    erase: NotRequired[bool]


class PolicyFields(Nothing, total=False):
    name: Literal["default", "tickets", "knowledge-base"]
    """The policy that the other fields change."""
    half_life_days: float | None
    recency_weight: float
    frequency_weight: float
    min_importance: float | None
    similarity: float
    as_tickets: bool
    purge_after_days: float | None


class GoldenEntry(User, total=False):
    message_id: str
    query: str
    finds: str


class Consolidate(AnyUser, total=False):
    policy: PolicyFields | None
    now: Moment | None
    dry_run: bool
    golden: list[GoldenEntry]


class EmbedPending(AnyUser, total=False):
    seconds: float | None


class CountTokens(Nothing):
    text: str


class Record(User, total=False):
    messages: Required[list[dict[str, Any]]]
    """The whole thread in OpenAI's chat format, without excerpts."""
    session_id: str | None
    agent_id: str | None
    shared: list[str]
    max_tokens: int | None
    min_score: float | None
    recent_tokens: int | None
    recent_turns: int | None
    metadata: Metadata | None
    remember: bool
    time_zone: str | None
    on_error: Literal["raise", "warn"]


class Prompt(Record, total=False):
    tools: Any
    """The request's tools, if they can change from turn to turn."""
    overflowed: bool
    """The model has refused the last prompt as too long."""


class Context(TypedDict):
    text: str
    tokens: int
    hits: list[Hit]


class Report(TypedDict):
    dry_run: bool
    examined: int
    archived: int
    reasons: dict[str, int]
    summaries: int
    purged: int
    llm_failures: int
    moves: list[Move]
    failures: list[str]


class Problem(TypedDict):
    detail: str
