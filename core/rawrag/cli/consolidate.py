"""`rawrag consolidate`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from rawrag.cli import options, terminal
from rawrag.errors import InputError

if TYPE_CHECKING:
    from rawrag import Report

SHOWN = 50


def consolidate(
    store: options.Store = None,
    user: options.AnyUser = None,
    policy: Annotated[
        Literal["default", "tickets", "knowledge-base"], typer.Option(help="The default only folds repeats.")
    ] = "default",
    half_life_days: Annotated[float | None, options.text("--half-life-days", "N", "How fast recency decays.")] = None,
    min_importance: Annotated[
        float | None, options.text("--min-importance", "N", "Archive what falls under this, from 0 to 1.")
    ] = None,
    purge_after_days: Annotated[
        float | None, options.text("--purge-after-days", "N", "Erase for good what has been archived this long.")
    ] = None,
    golden: Annotated[
        Path | None, options.text("--golden", "FILE", "What must survive, as JSON or JSON Lines. Checked first.")
    ] = None,
    url: Annotated[
        str | None, options.text("--url", "URL", "An OpenAI-compatible endpoint, for summaries. Key: $RAWRAG_API_KEY.")
    ] = None,
    model: Annotated[str | None, options.text("--model", "NAME", "The model's name at that endpoint.")] = None,
    now: Annotated[str | None, options.text("--now", "DATE", "Reckon ages from this date or time.")] = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Move repeats and what is outdated to the archive.

    Run it nightly. Nothing is erased unless you give --purge-after-days.
    """
    from rawrag import Policy
    from rawrag.models.endpoint import Endpoint

    if (url is None) != (model is None):
        raise InputError("For summaries, give both --url and --model.")
    llm = None if url is None or model is None else Endpoint(url, model)
    changes = options.given(
        half_life_days=half_life_days, min_importance=min_importance, purge_after_days=purge_after_days
    )
    chosen, entries = Policy.named(policy, **changes), _golden(golden, user) if golden else []
    with options.opened(store) as memory:
        report = memory.consolidate(user_id=user, policy=chosen, llm=llm, now=now, dry_run=dry_run, golden=entries)
    if as_json:
        terminal.say_json({"archived": report.archived, "reasons": report.reasons, **dataclasses.asdict(report)})
    else:
        _show(report)
    if no_answer := report.llm_failures and not report.summaries:
        terminal.note("Error: The model gave no summary that could be used. Check --url, --model and the key.")
    if report.failures or no_answer:
        raise typer.Exit(1)


def _golden(path: Path, user: str | None) -> list[Any]:
    from rawrag.transfer.files import documents
    from rawrag.transfer.stream import Stream

    entries = [item for name, file in documents(path) for item in Stream(name, file).items()]
    if not entries or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f'{path} must hold objects, such as {{"user_id": "ada", "query": "...", "finds": "..."}}.')
    return [options.given(user_id=user) | entry for entry in entries]


def _show(report: "Report") -> None:
    if report.dry_run and report.moves:
        rows = [
            [move.user_id, " ".join(move.message_ids), f"{move.reason}: {move.why}", move.kept_id or ""]
            for move in report.moves[:SHOWN]
        ]
        terminal.table(["user", "messages", "why", "kept"], rows)
        if len(report.moves) > SHOWN:
            terminal.say(f"And {len(report.moves) - SHOWN:,} more, which --json lists.")
    terminal.say(str(report))
