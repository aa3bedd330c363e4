"""From a query and a pool of passages to candidates, best first."""

from collections.abc import Iterator

from rawrag.budget import Candidate
from rawrag.models import Reranker
from rawrag.pool import Pool
from rawrag.presets import Preset
from rawrag.ranking import fusion, nearest, reranking
from rawrag.ranking.query import Query


def rank(query: Query, pool: Pool, preset: Preset, reranker: Reranker | None, explain: bool) -> Iterator[Candidate]:
    if preset.weights is None:
        candidates = nearest.nearest(query, pool, preset.candidates)
        return iter(reranking.reranked(query, candidates, reranker) if reranker else candidates)
    return fusion.fused(query, pool, preset, reranker, explain)
