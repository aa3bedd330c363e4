"""Reorders a ranking by how lately and how often its messages were used."""

import itertools
import math
from collections.abc import Callable, Iterator

from rawrag.policy import Policy
from rawrag.recall.candidates import Candidate
from rawrag.store.uses import Uses, usage

REWEIGHED = 96  # candidates; the composite moves nothing further than this
FLATTENING = 3.0  # relevance is this root of a candidate's share of the best probability


def reweighed(
    ranked: Iterator[Candidate], policy: Policy, uses_of: Callable[[str, list[int]], Uses], now: int
) -> Iterator[Candidate]:
    """By the policy's composite of relevance, recency and frequency, which takes the score's place."""
    if not (top := [candidate for candidate in itertools.islice(ranked, REWEIGHED) if candidate.pieces]):
        return
    best, worst = max(scores := [candidate.score for candidate in top]), min(scores)
    logits = worst < 0 or best > 1  # as a reranker gives in the paper preset
    places: dict[str, list[int]] = {}
    for piece in (candidate.pieces[0] for candidate in top):
        places.setdefault(piece.record.user_id, []).extend(r.place for r in (piece.record, *piece.folded[-8:]))
    uses = {user_id: uses_of(user_id, own) for user_id, own in places.items()}

    total = policy.rank_relevance + policy.rank_recency + policy.rank_frequency

    def relevance(candidate: Candidate) -> float:
        behind = candidate.score - best if logits else math.log((candidate.score + 1e-9) / (best + 1e-9))
        return math.exp(min(behind, 0) / FLATTENING)

    def composite(rank: int, candidate: Candidate) -> Candidate:
        piece = candidate.pieces[0]
        idle_days, times = usage(piece.record, piece.folded, uses[piece.record.user_id], now)
        # A fact that changed, say, is offered early though it matches poorly.
        by_rank = (1 - math.log1p(rank) / math.log(REWEIGHED)) / 2
        parts = {
            "relevance": policy.rank_relevance * max(relevance(candidate), by_rank),
            "recency": policy.rank_recency * policy.recency(idle_days),
            "frequency": policy.rank_frequency * policy.frequency(times),
        }
        return candidate._replace(
            score=sum(parts.values()) / total, signals=candidate.signals and candidate.signals | parts
        )

    yield from sorted(itertools.starmap(composite, enumerate(top)), key=lambda candidate: -candidate.score)
    yield from (each._replace(score=policy.rank_relevance * relevance(each) / total) for each in ranked)
