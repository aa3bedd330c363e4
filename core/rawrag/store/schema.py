"""The tables. Every key begins with the user, so they can be distributed by user."""

from sqlalchemy import (
    BigInteger,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

from rawrag.errors import StoreError


def text_to_bytes(text: str) -> bytes:
    """A message is kept as bytes, since PostgreSQL refuses a NUL and both drivers refuse half a surrogate pair."""
    return text.encode("utf-8", "surrogatepass")


def bytes_to_text(stored: bytes) -> str:
    try:
        return str(stored, "utf-8", "surrogatepass")
    except (UnicodeDecodeError, TypeError):
        raise StoreError("A stored message is damaged. Restore the store from a backup.") from None


def _user() -> Column[str]:
    return Column("user_id", Text, primary_key=True)


def _flag(name: str) -> Column[int]:
    return Column(name, Integer, nullable=False, server_default="0")


def _index(name: str, *columns: str, unique: bool = False) -> Index:
    """Every row meets its condition, but PostgreSQL now uses it only for queries about the first of the columns.

    Otherwise stale statistics let it pick any index that begins with the user, and read all of their rows.
    """
    condition = "sequence >= 0" if columns[0] == "sequence" else f"{columns[0]} IS NOT NULL"
    return Index(name, "user_id", *columns, unique=unique, postgresql_where=text(condition))


tables = MetaData()

settings = Table(
    "rawrag_settings",
    tables,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

users = Table(
    "rawrag_users",
    tables,
    _user(),
    Column("sequence", BigInteger, nullable=False),  # grows with each write: a reader loads what changed since
    Column("epoch", BigInteger, nullable=False),  # random, and renewed when rows go or change: a reader starts again
    Column("places", BigInteger, nullable=False),  # the last place given to a message; none is ever reused
    Column("recipe", Text, key="indexer", nullable=False),  # what made the passages; empty if they are stale
    Column("width", Integer),  # of the vectors
    Column("regrets", BigInteger, nullable=False, default=0),
    Column("erased_at", BigInteger),  # of the latest erasure, by the store's clock
)

messages = Table(
    "rawrag_messages",
    tables,
    _user(),
    Column("place", BigInteger, primary_key=True, autoincrement=False),  # in order of arrival
    Column("id", Text, nullable=False),
    Column("session_id", Text, nullable=False),  # empty for none, as is the agent
    Column("agent_id", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("name", Text),
    Column("created_at", BigInteger, nullable=False),  # microseconds since 1970, as is every time here
    Column("utc_offset", Integer),  # in seconds; null if the store dated the message
    Column("pin", Integer, nullable=False, default=0),
    Column("archived_at", BigInteger),
    Column("folded_into", BigInteger),  # the place of what stands for this message; see archive.py for 0 and less
    Column("metadata", Text),
    Column("content", LargeBinary, nullable=False),
    Column("parent", BigInteger),  # the place of the message that it follows; 0 for none, null if that went unsaid
    _flag("interim"),  # said on the way to an answer
    _flag("abandoned"),  # on a branch that its thread has left
    _flag("edited"),  # here, so that the caller's own copy is out of date
    Column("digest", BigInteger, nullable=False, server_default="0"),  # of the text
    Column("former", LargeBinary),  # a fingerprint of each other text that a caller may know it by
    Column("sequence", BigInteger, nullable=False, server_default="0"),  # of the write that last changed this row
    _index("rawrag_messages_by_sequence", "sequence"),
    _index("rawrag_messages_by_id", "id", unique=True),
    _index("rawrag_messages_by_session", "session_id", "created_at", "place"),
    _index("rawrag_messages_by_date", "created_at", "place"),
)

passages = Table(
    "rawrag_passages",
    tables,
    _user(),
    Column("place", BigInteger, primary_key=True, autoincrement=False),
    Column("start", Integer, primary_key=True, autoincrement=False),
    Column("stop", Integer, nullable=False),
    Column("sequence", BigInteger, nullable=False),  # of the write that last changed this row
    Column("waiting", Integer),  # for a vector: 1 for a user's words, 0 for others', null once it has one
    Column("more", Text),  # a window's further spans, as JSON
    Column("terms", LargeBinary, nullable=False),
    Column("vector", LargeBinary),  # int8
    Column("tags", LargeBinary),  # what sort of sentences it holds; null until the tagger has read it
    _index("rawrag_passages_by_sequence", "sequence"),
)
_waiting = passages.c.waiting.is_not(None)
Index(
    "rawrag_passages_waiting",
    *(passages.c.user_id, passages.c.waiting, passages.c.place, passages.c.start),
    sqlite_where=_waiting,
    postgresql_where=_waiting,
)

uses = Table(
    "rawrag_uses",
    tables,
    _user(),
    Column("place", BigInteger, primary_key=True, autoincrement=False),
    Column("times", BigInteger, nullable=False),
    Column("last_used_at", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# What is left of an erased message, so that a replayed thread or a second import can't bring it back.
tombstones = Table(
    "rawrag_tombstones",
    tables,
    _user(),
    Column("place", BigInteger, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False),
    Column("session_id", Text, nullable=False),
    Column("agent_id", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("parent", BigInteger),
    _flag("interim"),
    Column("former", LargeBinary, nullable=False),  # a fingerprint of each text that it had
    Column("date_check", Integer),  # a remainder of the date that its caller gave it, which tells look-alikes apart
    Column("sequence", BigInteger, nullable=False),
    _index("rawrag_tombstones_by_sequence", "sequence"),
)

# The last day's erasures, for writes that began before one and commit after it.
erasures = Table(
    "rawrag_erasures",
    tables,
    _user(),
    Column("at", BigInteger, primary_key=True, autoincrement=False),
    Column("filters", Text, nullable=False),
)

# What each turn was given, as references. Never any text.
turns = Table(
    "rawrag_turns",
    tables,
    _user(),
    Column("place", BigInteger, primary_key=True, autoincrement=False),  # of the turn's question
    Column("agent_id", Text, primary_key=True),
    Column("session_id", Text),  # of all that the digest covers; null if that is in several
    _flag("in_prompt"),
    Column("given", Text, nullable=False),  # its excerpts, as JSON
    Column("request", Text),  # what its last request held, as JSON
    Column("digest", Text),  # of that request
)

# The ids that format 1 kept of erased messages. They hold in all of the user's sessions.
erased = Table(
    "rawrag_erased",
    tables,
    _user(),
    Column("id", Text, primary_key=True),
    sqlite_with_rowid=False,
)

# What a drop-in must know of a session after a restart, such as where its recent turns begin. Never any text.
threads = Table(
    "rawrag_threads",
    tables,
    _user(),
    Column("session_id", Text, primary_key=True),
    Column("state", Text, nullable=False),
)
