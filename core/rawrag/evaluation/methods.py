"""Stores each history and asks its questions, as an application would."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from rawrag import Context, Memory, Preset
from rawrag.errors import ModelError
from rawrag.evaluation.cases import Case, Question, wrong_questions
from rawrag.text.tokens import DEFAULT_ENCODING

USER = "evaluation"


@dataclass(frozen=True)
class Method:
    """One way to recall. Without `max_tokens`, the preset's own budget holds."""

    name: str
    preset: Preset
    max_tokens: int | None = None
    wrong_query: bool = False

    @property
    def control(self) -> "Method":
        """The same with another question's words, and with the budget filled however unlikely the excerpts are."""
        return replace(self, name=f"{self.name}, wrong query", wrong_query=True)


@dataclass(frozen=True)
class Retrieval:
    """`index_seconds` is the time to store the history, and is set on the first recall from it alone."""

    case: str
    question: Question
    method: Method
    context: Context = field(repr=False)
    seconds: float
    index_seconds: float = 0.0


def recall_all(cases: Sequence[Case], methods: Sequence[Method], embedder: str | None = None) -> Iterator[Retrieval]:
    """Every question by every method. Methods that cut the history alike share one store, and so one embedding."""
    by_chunker, wrong = defaultdict(list), wrong_questions(cases)
    for method in methods:
        by_chunker[method.preset.chunker].append(method)
    for case in cases:
        for group in by_chunker.values():
            with Memory(":memory:", preset=group[0].preset, embedder=embedder, tokenizer=DEFAULT_ENCODING) as memory:
                index_seconds = _store(memory, case)
                for recalled in ask(memory, USER, case, group, wrong):
                    yield replace(recalled, index_seconds=index_seconds)
                    index_seconds = 0.0


def ask(
    memory: Memory, user_id: str, case: Case, methods: Sequence[Method], wrong: Mapping[int, Question]
) -> Iterator[Retrieval]:
    """Every question about a history that is stored already."""
    for question in case.questions:
        for method in methods:  # In a row, because a memory keeps the last query's reranker scores.
            asked, start = wrong[id(question)] if method.wrong_query else question, time.perf_counter()
            context = memory.recall(
                asked.text,
                user_id=user_id,
                max_tokens=method.max_tokens,
                min_score=0 if method.wrong_query else None,
                earlier=asked.earlier,
                now=question.now,
                preset=method.preset,
                record_use=False,
            )
            yield Retrieval(case.name, question, method, context, time.perf_counter() - start)


def _store(memory: Memory, case: Case) -> float:
    """Gives the seconds that it took."""
    start = time.perf_counter()
    for session_id, messages in case.messages.items():
        memory.add(messages, user_id=USER, session_id=session_id, embed=False)
    if left := memory.embed_pending(user_id=USER):
        raise ModelError(f"The embedder failed on {left:,} passages, which would skew the scores. Try another.")
    return time.perf_counter() - start
