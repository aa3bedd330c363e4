"""Fuses vectors and keywords."""

from collections.abc import Iterator

import numpy as np

from rawrag import keywords, postings
from rawrag.budget import Candidate
from rawrag.models import Reranker
from rawrag.pool import Pool
from rawrag.presets import Preset
from rawrag.ranking.query import Query


def fused(query: Query, pool: Pool, preset: Preset, reranker: Reranker | None, explain: bool) -> Iterator[Candidate]:
    weights = (preset.weights or {})["aside"]
    words = np.zeros(pool.size)
    for part, first in zip(pool.parts, pool.firsts, strict=False):
        for entries in postings.occurrences(
            part.segments, np.unique(keywords.unpack(keywords.terms(query.text))), 10**9
        ):
            holders = np.unique(entries.astype(np.uint32)) + first
            words[holders] += np.log(1 + pool.size / (len(holders) + 0.5))
    cosine = pool.cosines(query.vector) if query.vector is not None else 0 * words
    signals = {"cosine": (cosine - cosine.mean()) / (cosine.std() + 1e-6), "keywords": words / max(words.max(), 1e-6)}
    scores = sum(weights.get(name, 0) * values for name, values in signals.items()) + pool.said_by("user")
    for number in np.argsort(-scores).tolist():
        if pool.allowed[number]:
            why = {name: float(values[number]) for name, values in signals.items()} if explain else None
            yield Candidate(pool.pieces(number), float(scores[number]), number, why)
