"""Checks a golden set against the store as a plan would leave it, without changing the store."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from rawrag.consolidator.plan import Plan
from rawrag.consolidator.report import Golden
from rawrag.errors import InputError
from rawrag.index.user_index import Index
from rawrag.messages import encodable
from rawrag.models.vectors import pack
from rawrag.recall.corpus import Corpus
from rawrag.recall.pipeline import Request, recall_from
from rawrag.store import passages
from rawrag.store.database import Database
from rawrag.store.filters import Filters
from rawrag.store.log import StoredMessage
from rawrag.text import keywords
from rawrag.write.indexer import Indexer

MakeRequest = Callable[[str, str], Request]
"""Makes the request of an ordinary recall from a query and a user."""


def checked(entries: object) -> list[Golden]:
    usage = "golden must be a list of Golden, or of dicts with user_id and any of message_id, query and finds."
    if isinstance(entries, str | Mapping) or not isinstance(entries, Iterable):
        raise InputError(usage)
    try:
        return [entry if isinstance(entry, Golden) else Golden(**entry) for entry in entries]
    except TypeError:
        raise InputError(usage) from None


def failures(
    database: Database, indexer: Indexer, plan: Plan, entries: Sequence[Golden], make_request: MakeRequest
) -> Iterator[str]:
    """They name entries by number, since a query is users' text."""
    own = [(number, entry) for number, entry in enumerate(entries) if entry.user_id == plan.user_id]
    after = plan.outcome()
    live = {record.id for record in after.values() if record.archived_at is None}
    corpus = _corpus(database, indexer, plan, after) if any(entry.query for _, entry in own) else None
    for number, entry in own:
        if not entry.query:
            if entry.message_id not in live:
                yield f"golden[{number}]: the message {entry.message_id!r} would not be live. Pin it, or check its id."
            continue
        # What only a regret would bring back is as good as lost.
        request = dataclasses.replace(make_request(entry.query, entry.user_id), regrets=False)
        context = recall_from(corpus, indexer, request) if corpus else None
        ids = {id for hit in context.hits for id in hit.message_ids} if context else set()
        text = _plain(context.text) if context else ""
        if (entry.message_id and entry.message_id not in ids) or _plain(entry.finds or "") not in text:
            yield f"golden[{number}]: the query would not find what it must. Pin that, or soften the policy."


def _corpus(database: Database, indexer: Indexer, plan: Plan, after: dict[int, StoredMessage]) -> Corpus | None:
    with database.read() as connection:
        stored = passages.changed(connection, plan.user_id, 0)
    rows: list[Any] = [row for row in stored if all(span.place in after for span in passages.spans(*row[:4]))]
    for summary in plan.summaries:
        text = encodable(summary.content)
        [packed] = pack(indexer.vectors([text]))
        rows.append((summary.place, 0, len(text), None, keywords.terms(text), packed, None))
    if not rows:
        return None
    index = Index(plan.epoch)
    index.extend(0, list(after.values()), rows)
    index.tag(indexer)
    return Corpus([index.snapshot()], Filters())


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
