"""`rawrag forget`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from rawrag.cli import options, terminal
from rawrag.cli.terminal import counted

if TYPE_CHECKING:
    from rawrag import Memory

SHOWN = 10


def forget(
    user: options.User,
    store: options.Store = None,
    session: options.Session = None,
    agent: options.Agent = None,
    message: Annotated[list[str] | None, options.text("--message", "ID", "Only this message. Repeatable.")] = None,
    before: options.Before = None,
    metadata: options.Metadata = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask.")] = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Erase messages for good, with all made from them.

    It shows what matches, and asks. With no filter, it erases the whole user.
    """
    filters = options.filters(metadata, session_id=session, agent_id=agent, message_ids=message or None, before=before)
    with options.opened(store, embeds=False) as memory:
        matched = memory.forget(user_id=user, dry_run=True, **filters)
        if matched and (dry_run or not yes):
            _preview(memory, user, filters, stderr=as_json or not dry_run)
        erased = 0
        if not dry_run and (yes or matched):
            if not yes:
                _ask(f"Erase {counted(matched, 'message')}{'' if filters else ', all that this user has'}, for good?")
            matched = erased = memory.forget(user_id=user, **filters)
    if as_json:
        terminal.say_json({"matched": matched, "erased": erased})
    elif not matched:
        terminal.say("Nothing matches, so nothing was erased.")
    else:
        terminal.say(f"{'Would erase' if dry_run else 'Erased'} {counted(matched, 'message')}.")


def _ask(question: str) -> None:
    try:
        typer.confirm(question, abort=True, err=True)
    except typer.Abort:
        terminal.note("\nNothing was erased. In a script, pass --yes.")
        raise typer.Exit(1) from None


def _preview(memory: "Memory", user: str, filters: dict[str, Any], *, stderr: bool) -> None:
    from rawrag.store.filters import Filters

    with memory.reading(user) as stored:
        places = sorted(stored.matching(Filters.to_erase(filters)))
        records = sorted(stored.by_place(places[:SHOWN]), key=lambda record: record.place)
    rows = [
        [str(record.said_at().date()), *map(terminal.one_line, (record.session_id, record.role, record.content))]
        for record in records
    ]
    if len(places) > SHOWN:
        rows.append(["", "", "", f"and {len(places) - SHOWN:,} more"])
    terminal.table(["date", "session", "role", "text"], rows, stderr=stderr)
