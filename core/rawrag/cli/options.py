"""The options that verbs share, and the memory that --store leads to."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from rawrag.errors import InputError

if TYPE_CHECKING:
    from rawrag import Memory


def text(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, show_default=False)


Store = Annotated[
    str | None, text("--store", "STORE", "A file or a postgresql:// URL. Else $RAWRAG_STORE, else your data folder.")
]
User = Annotated[str, text("--user", "ID", "Whose memory.")]
AnyUser = Annotated[str | None, text("--user", "ID", "Only this user. Else all of them.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
MaxTokens = Annotated[int | None, text("--max-tokens", "N", "The budget for the excerpts. Else 2,000.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would happen, and change nothing.")]
Session = Annotated[str | None, text("--session", "ID", "Only this session.")]
Agent = Annotated[str | None, text("--agent", "ID", "Only what this agent stored.")]
Before = Annotated[
    str | None, text("--before", "DATE", "Only before this ISO 8601 date or time, in UTC unless it says.")
]
Metadata = Annotated[
    str | None, text("--metadata", "JSON", """Only with these values, as in '{"topic": "billing"}'.""")
]
Embedder = Annotated[str | None, text("--embedder", "MODEL", "An embedder's name or folder, or 'multilingual'.")]
Reranker = Annotated[str | None, text("--reranker", "MODEL", "A cross-encoder's name or folder, or 'default'.")]


def given(**values: object) -> dict[str, Any]:
    """An empty value counts as given, and is refused later, so that a shell's unset variable widens nothing."""
    return {name: value for name, value in values.items() if value is not None}


def filters(metadata: str | None, **others: object) -> dict[str, Any]:
    try:
        return given(metadata=None if metadata is None else {**json.loads(metadata)}, **others)
    except (TypeError, ValueError, RecursionError):
        raise InputError("""--metadata takes a JSON object, such as '{"topic": "billing"}'.""") from None


def nothing_stored(user: str | None) -> str:
    return "The store is empty." if user is None else f"Nothing is stored for the user {user!r}."


@contextlib.contextmanager
def opened(
    store: str | None, *, create: bool = False, embeds: bool = True, embedder: str | None = None
) -> Iterator["Memory"]:
    """With the preset and embedder that the store was indexed with."""
    from rawrag import Memory, Preset, models
    from rawrag.store.opening import open_database
    from rawrag.write.indexer import Indexer

    database = open_database(store, create=create)
    try:
        recorded = Indexer.recorded(database)
        preset = Preset()
        chosen: Any = embedder
        if recorded:
            named = Preset.named("paper") if recorded.chunker.crosses_messages else preset
            preset = dataclasses.replace(named, chunker=recorded.chunker)
            if recorded.embedder_name.startswith(models.OBJECT) and not embeds:
                chosen = _Absent(recorded.embedder_name.removeprefix(models.OBJECT))
        with Memory(store, preset=preset, embedder=chosen) as memory:
            yield memory
    finally:
        database.release()


@dataclasses.dataclass
class _Absent:
    """Takes the name of an embedder that only its own program has, so that its store can be exported or erased."""

    name: str

    def embed_documents(self, texts: object) -> NoReturn:
        raise InputError(f"The embedder {self.name!r} was passed as an object. Use the program that has it.")

    embed_query = embed_documents
