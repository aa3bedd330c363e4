"""`rawrag search`."""

import dataclasses
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from rawrag.cli import options, terminal

if TYPE_CHECKING:
    from rawrag import Hit


def search(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="A question, a task or a few words.")],
    user: options.User,
    store: options.Store = None,
    max_tokens: options.MaxTokens = None,
    min_score: Annotated[
        float | None,
        options.text("--min-score", "P", "Leave out what is less likely, from 0 to 1. 0 fills the budget."),
    ] = None,
    session: options.Session = None,
    agent: options.Agent = None,
    after: Annotated[str | None, options.text("--after", "DATE", "Only from this date or time on.")] = None,
    before: options.Before = None,
    metadata: options.Metadata = None,
    shared: Annotated[list[str] | None, options.text("--shared", "ID", "Another user to read too. Repeatable.")] = None,
    include_archived: Annotated[bool, typer.Option("--include-archived", help="Search the archive too.")] = False,
    now: Annotated[str | None, options.text("--now", "DATE", "Search as of this date or time, in its zone.")] = None,
    reranker: options.Reranker = None,
    explain: Annotated[bool, typer.Option("--explain", help="List the hits, best first, with their signals.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show the excerpts that a model would get for a query.

    A search is not recorded as a use, so it sways no ranking or consolidation.
    """
    filters = options.filters(metadata, session_id=session, agent_id=agent, after=after, before=before)
    with options.opened(store) as memory:
        context = memory.recall(
            query,
            user_id=user,
            max_tokens=max_tokens,
            min_score=min_score,
            now=datetime.now().astimezone() if now is None else now,
            shared=shared or (),
            include_archived=include_archived,
            explain=explain,
            record_use=False,
            preset=dataclasses.replace(memory.preset, reranker=reranker or memory.preset.reranker),
            **filters,
        )
        if not context.hits:
            is_known = memory.history(user_id=user, limit=1)
            terminal.note("Nothing matches, or fits the budget." if is_known else options.nothing_stored(user))
    if as_json:
        terminal.say_context(context)
    elif explain:
        for number, hit in enumerate(context.hits, 1):
            terminal.say(_explained(number, hit))
    elif context.hits:
        terminal.say(context.text)


def _explained(number: int, hit: "Hit") -> str:
    signals = sorted(hit.signals.items(), key=lambda signal: -abs(signal[1]))
    about = [f"score {hit.score:.2f}", str(hit.created_at.date()), hit.name or hit.role, f"id {hit.message_ids[0]}"]
    lines = [
        terminal.one_line(f"{number}. {', '.join(about)}", 1000),
        *(f"   | {line}" for line in hit.text.strip().splitlines()),
        *(f"   {value:+8.2f}  {name}" for name, value in signals if round(value, 2)),
    ]
    return "\n".join(lines) + "\n"
