"""Evidence recall of recalled contexts, summed up for each method."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any, TypeVar

from rawrag.evaluation.cases import Question
from rawrag.evaluation.coverage import covered, outdated_alone
from rawrag.evaluation.intervals import percent
from rawrag.evaluation.methods import Method, Retrieval

T = TypeVar("T")
K = TypeVar("K")


@dataclass(frozen=True)
class Scored:
    """One question by one method. It drops the context, so that a long run stays small."""

    case: str
    question: Question
    method: Method
    covered: list[bool]
    outdated_alone: list[bool]
    right_first: bool
    tokens: int
    seconds: float
    index_seconds: float

    @property
    def recall(self) -> float:
        return fmean(self.covered)


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def score(recalled: Retrieval) -> Scored:
    question, context = recalled.question, recalled.context
    return Scored(
        recalled.case,
        question,
        recalled.method,
        covered(context.text, question.evidence),
        outdated_alone(context.text, question.evidence),
        any(question.evidence_ids.intersection(hit.message_ids) for hit in context.hits[:1]),
        context.tokens,
        recalled.seconds,
        recalled.index_seconds,
    )


def summarise(scores: Sequence[Scored]) -> dict[str, Any]:
    """One method's figures."""
    pieces = [pair for scored in scores for pair in zip(scored.question.evidence, scored.covered, strict=True)]
    return {
        "max_tokens": scores[0].method.max_tokens,
        "keep": scores[0].method.preset.keep,
        **_recall(scores),
        **percent("outdated_alone", [each for scored in scores for each in scored.outdated_alone]),
        "right_passage_first": round(100 * fmean(scored.right_first for scored in scores), 2),
        "mean_tokens": round(fmean(scored.tokens for scored in scores), 1),
        "kinds": {kind: _recall(group) for kind, group in sorted(grouped(scores, lambda s: s.question.kind).items())},
        "roles": {
            role: {"messages": len(group), **percent("evidence_recall", [found for _, found in group])}
            for role, group in sorted(grouped(pieces, lambda piece: piece[0].role).items())
        },
    }


def _recall(scores: Sequence[Scored]) -> dict[str, Any]:
    return {
        "questions": len(scores),
        **percent("evidence_recall", [scored.recall for scored in scores]),
        "all_evidence": round(100 * fmean(all(scored.covered) for scored in scores), 2),
    }


def by_budget(scores: Sequence[Scored]) -> dict[str, Any]:
    """The report of one preset at several budgets, each with its control. With just one, it is at the top level too."""
    by_method = grouped(scores, lambda scored: scored.method)
    groups = [group for method, group in by_method.items() if not method.wrong_query]
    budgets = [summarise(group) | {"wrong_query": _recall(by_method[group[0].method.control])} for group in groups]
    return {
        "questions": len(groups[0]),
        **(budgets[0] if len(budgets) == 1 else {}),
        "index_seconds": round(sum(scored.index_seconds for scored in scores), 2),
        # Later budgets reuse the first one's work on the query, so only the first is timed.
        "median_recall_ms": round(1000 * median(scored.seconds for scored in groups[0]), 2),
        "budgets": budgets,
    }


def misses(scores: Iterable[Scored]) -> Iterator[dict[str, Any]]:
    for scored in scores:
        question = scored.question
        lacking = [item for item, found in zip(question.evidence, scored.covered, strict=True) if not found]
        if lacking and not scored.method.wrong_query:
            yield {
                "case": scored.case,
                "max_tokens": scored.method.max_tokens,
                "keep": scored.method.preset.keep,
                "kind": question.kind,
                "question": question.text,
                "answer": question.answer,
                "evidence_recall": round(100 * scored.recall, 2),
                "missed": [{"id": item.id, "role": item.role, "text": item.text} for item in lacking],
            }
