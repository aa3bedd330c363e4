"""`rawrag stats`."""

import dataclasses
import os
from datetime import datetime

from rawrag.cli import options, terminal

_MEANINGS = {
    "messages": "archived ones included",
    "erased": "only their ids are kept",
    "waiting": "passages found by keyword only",
    "regrets": "recalls that had to reach into the archive",
}


def stats(store: options.Store = None, user: options.AnyUser = None, as_json: options.Json = False) -> None:
    """Count what a store holds.

    Regrets that keep rising mean that consolidation archives too much.
    """
    from rawrag.messages import check_optional_id

    with options.opened(store, embeds=False) as memory:
        name = memory.store_name
        report = dataclasses.asdict(memory.stats(check_optional_id(user, "--user"))) | {
            "store": name,
            "bytes": os.path.getsize(name) if os.path.isfile(name) else None,
            "embedder": memory.indexer.embedder_name,
            "chunker": repr(memory.indexer.chunker),
        }
    if as_json:
        terminal.say_json(report)
        return
    rows = (
        [key, _shown(value) + (f" ({_MEANINGS[key]})" if key in _MEANINGS else "")] for key, value in report.items()
    )
    terminal.table(["", "all users" if user is None else "one user"], rows)


def _shown(value: object) -> str:
    if isinstance(value, datetime):
        return str(value.date())
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
