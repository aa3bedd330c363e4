"""`rawrag import` and `rawrag export`."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from rawrag.cli import options, terminal
from rawrag.cli.terminal import counted

if TYPE_CHECKING:
    from rawrag.transfer import Summary


def import_(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A ZIP, folder, JSON, JSON Lines or CSV file, or - for input.")
    ],
    store: options.Store = None,
    user: Annotated[str | None, options.text("--user", "ID", "Whose it is. Needed unless the file says.")] = None,
    user_from: Annotated[
        str | None, options.text("--user-from", "FIELD", "Where each item names its user, such as namespace.1.")
    ] = None,
    day_first: Annotated[
        bool | None,
        typer.Option("--day-first/--month-first", help="How to read 01/02/2024 in a CSV file.", show_default=False),
    ] = None,
    embedder: options.Embedder = None,
    embed: Annotated[bool, typer.Option(help="Without vectors, text is found by keyword only.")] = True,
    include_forgotten: Annotated[
        bool, typer.Option("--include-forgotten", help="Also bring back what was erased from this store.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Store the history in a chat export or a file of messages.

    It reads what ChatGPT, Claude, mem0, LangChain, LangGraph, LlamaIndex, OpenAI's SDKs and rawrag export, and
    messages with a role and content. Only what is new is added, so the same command resumes an interrupted import.
    """
    from rawrag.transfer.importing import checked

    with (
        terminal.progress() as progress,
        checked(sys.stdin.buffer if file == "-" else file, user, progress, user_from, day_first) as source,
        options.opened(store, create=True, embedder=embedder) as memory,
    ):
        summary = source.store(memory, include_forgotten=include_forgotten, embed=embed)
    if as_json:
        terminal.say_json(vars(summary))
    else:
        terminal.say("\n".join(_told(summary)))
    if embed and summary.waiting:
        raise typer.Exit(1)


def export(
    store: options.Store = None,
    user: options.AnyUser = None,
    as_json: Annotated[bool, typer.Option("--json", help="Changes nothing: an export is always JSON Lines.")] = False,
) -> None:
    """Print the store as JSON Lines that import back whole."""
    from rawrag.transfer import export_lines

    with options.opened(store, embeds=False) as memory:
        count = 0
        for line in export_lines(memory, user_id=user):
            sys.stdout.buffer.write(line.encode())
            count += 1
        sys.stdout.buffer.flush()
    if count == 2:  # the lines that open and close every export
        terminal.note(options.nothing_stored(user))


def _told(summary: "Summary") -> Iterator[str]:
    whose = summary.users[0] if len(summary.users) == 1 else counted(len(summary.users), "user")
    yield f"Stored {counted(summary.stored, 'message')}{f' for {whose}' if summary.users else ''}."
    if not summary.users and not summary.skipped:
        yield "The file holds none."
    if summary.already_stored:
        yield f"Already stored: {summary.already_stored:,}."
    if summary.forgotten:
        yield f"Forgotten earlier, and still forgotten: {summary.forgotten:,}. --include-forgotten brings them back."
    if summary.mended:
        yield f"Misread by an earlier version, and now mended: {summary.mended:,}."
    if summary.undated:
        yield f"Without a date, so dated now: {summary.undated:,}."
    if summary.erasures:
        yield f"Ids of erased messages, which no import will bring back: {summary.erasures:,}."
    for title, counts in (("Skipped messages:", summary.skipped), ("Also left out:", summary.left_out)):
        if counts:
            yield title
            yield from (f"{count:>9,}  {reason}" for reason, count in counts.most_common())
    if summary.waiting:
        yield f"Found by keyword only, until `rawrag reindex` embeds them: {counted(summary.waiting, 'passage')}."
