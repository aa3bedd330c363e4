"""Reorders a ranking by how lately and how often its messages were used."""

import itertools
import math
from collections.abc import Callable, Iterator

from rawrag.policy import Policy
from rawrag.recall.budget import Candidate
from rawrag.store.uses import Uses, usage

REWEIGHED = 96  # candidates; the composite moves nothing further than this
LOGIT_SCALE = 3.0  # relevance is 1 for the best score, and falls by a factor of e over this much


def reweighed(
    ranked: Iterator[Candidate], policy: Policy, uses_of: Callable[[str, list[int]], Uses], now: int
) -> Iterator[Candidate]:
    """By the policy's composite of relevance, recency and frequency."""
    if not (top := [candidate for candidate in itertools.islice(ranked, REWEIGHED) if candidate.pieces]):
        return
    best = max(candidate.score for candidate in top)
    places: dict[str, list[int]] = {}
    for piece in (candidate.pieces[0] for candidate in top):
        places.setdefault(piece.record.user_id, []).extend(r.place for r in (piece.record, *piece.folded[-8:]))
    uses = {user_id: uses_of(user_id, own) for user_id, own in places.items()}

    def relevance(candidate: Candidate) -> float:
        return math.exp(min(candidate.score - best, 0) / LOGIT_SCALE)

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
        return candidate._replace(score=sum(parts.values()), signals=candidate.signals and candidate.signals | parts)

    yield from sorted(itertools.starmap(composite, enumerate(top)), key=lambda candidate: -candidate.score)
    yield from (each._replace(score=relevance(each) - 1) for each in ranked)
