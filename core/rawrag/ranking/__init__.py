"""From a query and a pool of passages to candidates, in the order in which they should fill the budget."""

import itertools
from collections.abc import Iterator

from rawrag.budget import Candidate
from rawrag.models import Reranker
from rawrag.pool import Pool
from rawrag.presets import Preset, Weights
from rawrag.ranking import fusion, nearest, reranking, selection
from rawrag.ranking.matches import Matches
from rawrag.ranking.query import Query, ask
from rawrag.ranking.repeats import Repeats

__all__ = ["ask", "rank"]

SMALL_TALK_HITS = 3


def rank(query: Query, pool: Pool, preset: Preset, reranker: Reranker | None, explain: bool) -> Iterator[Candidate]:
    if preset.weights is None:
        candidates = nearest.nearest(query, pool, preset.candidates)
        return iter(reranking.reranked(query, candidates, reranker) if reranker else candidates)
    matches = Matches(query, pool)
    fused = fusion.fuse(matches, preset.weights)
    if query.is_small_talk:  # it needs nothing, unless those very words are being looked for
        fused = fused._replace(whole=0 * fused.whole, alone=fused.likelihoods["match"] * (matches.bm25 > 0.5))
    elif reranker:
        fused = reranking.second_opinion(query, pool, fused, reranker, preset.candidates)
    found = _candidates(matches, fused, preset.weights if explain else None)
    return itertools.islice(found, SMALL_TALK_HITS if query.is_small_talk else None)


def _candidates(matches: Matches, fused: fusion.Fusion, explained: Weights | None) -> Iterator[Candidate]:
    pool, repeats = matches.pool, Repeats(matches.pool)
    before, after = selection.companions(matches)
    offered: set[int] = set()
    for first, best, last in selection.offers(matches, fused.whole, fused.alone, repeats.left):
        if offered.issuperset(range(first, last + 1)):
            continue
        pieces = pool.stretch(first, last)
        if pieces and repeats.admits(best):
            offered.update(range(first, last + 1))
            core = None
            if first < last:
                best = first + int(fused.relevance[first : last + 1].argmax())
                core = next(iter(pool.pieces(best)), None)
            signals = None if explained is None else fusion.explain(fused, explained, best)
            if (companion := before.item(first)) >= 0 or (companion := after.item(last)) >= 0:
                pieces += pool.pieces(companion)
            yield Candidate(pieces, fused.relevance.item(best), best, signals, core=core)
