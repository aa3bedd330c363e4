"""Has an LLM write one entry for a cluster, or two sentences for a long message."""

import json
import uuid
from collections.abc import Iterator, Sequence

from rawrag.consolidator.exchanges import Exchange
from rawrag.consolidator.history import History
from rawrag.consolidator.llm import LLMCalls
from rawrag.consolidator.plan import Plan, Step
from rawrag.consolidator.report import Reason
from rawrag.store.log import StoredMessage
from rawrag.text.secrets import mask_secrets

MOST_CHARACTERS = 24_000  # of stored text in one prompt; a longer entry is left as it is
LONGEST_SUMMARY = 800

MERGE = (
    "Write one entry that replaces the entries below, in at most four sentences and in their language. "
    "Keep who said what, and every name, number and negation. Add nothing. Reply with the entry alone."
)
COMPRESS = (
    "Compress the entry below to two sentences, in its language. "
    "Keep who said it, and the names, numbers and decisions that matter most. Reply with the two sentences alone."
)


def summarise(plan: Plan, history: History, cluster: Sequence[Exchange], llm: LLMCalls) -> bool:
    """A cluster's summary from an earlier run is written anew. False if the cluster isn't one for the LLM."""
    members = [exchange for exchange in reversed(cluster) if plan.may_move(exchange.records)]
    earlier = [old for each in cluster if (old := history.summary_ending_with(each)) and plan.may_move([old])]
    if not members or len(members) + len(earlier) < 2 or max(_size(each.records) for each in members) > MOST_CHARACTERS:
        return False
    distinct = {history.wording_of(each): each.records for each in members}
    text = None
    for batch in _batches([*([summary] for summary in earlier), *distinct.values()]):
        so_far: list[dict[str, str]] = [{"from": "summary", "text": text}] if text else []
        if not (text := llm.ask(MERGE, [*so_far, *map(_entry, batch)], LONGEST_SUMMARY)):
            return True
    sources = [record for exchange in members for record in exchange.records]
    _add(plan, text or "", sources, earlier, "summarised", f"one of {len(cluster):,} alike")
    return True


def compress(plan: Plan, record: StoredMessage, longest: int, llm: LLMCalls) -> None:
    size = len(record.content)
    if not (longest < size <= MOST_CHARACTERS and plan.may_move([record])):
        return
    if text := llm.ask(COMPRESS, [_entry(record)], min(LONGEST_SUMMARY, size - 1)):
        _add(plan, text, [record], [], "compressed", f"from {size:,} characters to {len(text):,}")


def _add(
    plan: Plan, text: str, sources: list[StoredMessage], earlier: list[StoredMessage], reason: Reason, why: str
) -> None:
    everything = [*earlier, *sources]
    inherited = [id for summary in earlier for id in json.loads(summary.metadata or "{}").get("sources", [])]
    summary = max(everything, key=lambda record: record.created_at)._replace(
        place=plan.provisional_place(),
        id=uuid.uuid4().hex,
        session_id=_shared([record.session_id for record in everything]),
        agent_id=_shared([record.agent_id for record in everything]),
        role="summary",
        name=None,
        metadata=json.dumps({"sources": [*inherited, *(record.id for record in sources)][-1000:]}),
        content=text,
        parent=None,
        interim=0,
        edited=0,
        former=None,
    )
    plan.summaries.append(summary)
    plan.add(Step(sources, [summary] * len(sources), reason, why, earlier))


def _batches(entries: Sequence[Sequence[StoredMessage]]) -> Iterator[list[StoredMessage]]:
    batch: list[StoredMessage] = []
    for records in entries:
        if batch and _size([*batch, *records]) > MOST_CHARACTERS:
            yield batch
            batch = []
        batch += records
    yield batch


def _entry(record: StoredMessage) -> dict[str, str]:
    """Masked, since a model may write a secret out in a form that recall would no longer know."""
    text = mask_secrets(record.content)
    return {"date": str(record.said_at().date()), "from": record.name or record.role, "text": text}


def _size(records: Sequence[StoredMessage]) -> int:
    return sum(len(record.content) for record in records)


def _shared(values: Sequence[str]) -> str:
    return values[0] if len(set(values)) == 1 else ""
