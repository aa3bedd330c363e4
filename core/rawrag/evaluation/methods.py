"""Stores each history and asks its questions, as an application would."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rawrag import Context, Memory, Preset
from rawrag.errors import ModelError
from rawrag.evaluation.cases import Case, Question
from rawrag.text.tokens import DEFAULT_ENCODING

USER = "evaluation"


@dataclass(frozen=True)
class Method:
    """One way to recall. Without `max_tokens`, the preset's own budget holds."""

    name: str
    preset: Preset
    max_tokens: int | None = None


@dataclass(frozen=True)
class Retrieval:
    """`index_seconds` is the time to store the history, and is set on the first recall from it alone."""

    case: str
    question: Question
    method: Method
    context: Context = field(repr=False)
    seconds: float
    index_seconds: float


def recall_all(cases: Sequence[Case], methods: Sequence[Method], embedder: str | None = None) -> Iterator[Retrieval]:
    """Every question by every method. Methods that cut the history alike share one store, and so one embedding."""
    by_chunker = defaultdict(list)
    for method in methods:
        by_chunker[method.preset.chunker].append(method)
    for case in cases:
        for group in by_chunker.values():
            with Memory(":memory:", preset=group[0].preset, embedder=embedder, tokenizer=DEFAULT_ENCODING) as memory:
                yield from _recall_case(memory, case, group)


def _recall_case(memory: Memory, case: Case, methods: Sequence[Method]) -> Iterator[Retrieval]:
    start = time.perf_counter()
    for session_id, messages in case.messages.items():
        memory.add(messages, user_id=USER, session_id=session_id, embed=False)
    if left := memory.embed_pending(user_id=USER):
        raise ModelError(f"The embedder failed on {left:,} passages, which would skew the scores. Try another.")
    index_seconds = time.perf_counter() - start
    for question in case.questions:
        for method in methods:  # In a row, because a memory keeps the last query's reranker scores.
            start = time.perf_counter()
            context = memory.recall(
                question.text,
                user_id=USER,
                max_tokens=method.max_tokens,
                now=question.now,
                preset=method.preset,
                record_use=False,
            )
            yield Retrieval(case.name, question, method, context, time.perf_counter() - start, index_seconds)
            index_seconds = 0.0
