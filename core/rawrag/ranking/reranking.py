"""Asks a cross-encoder about the best few candidates."""

import threading
from collections.abc import Sequence

import numpy as np

from rawrag.budget import Candidate
from rawrag.errors import ModelError
from rawrag.messages import encodable
from rawrag.models import Reranker
from rawrag.pool import Floats, Piece
from rawrag.ranking.query import Query, gist

_last = threading.local()  # the same query is often asked again at once, with another budget


def scores(query: Query, passages: Sequence[Sequence[Piece]], reranker: Reranker) -> Floats:
    texts = tuple("\n".join(map(_line, pieces)) for pieces in passages)
    asked = id(reranker), hash((query.text, texts))
    if getattr(_last, "asked", None) != asked:
        found = np.array(reranker.score(gist(query.text), texts) if texts else [], np.float32)
        if found.shape != (len(texts),) or not np.isfinite(found).all():
            raise ModelError("The reranker must give one finite score for each text.")
        _last.asked, _last.scores, _last.reranker = asked, found, reranker  # held, so that its id isn't reused
    kept: Floats = _last.scores
    return kept


def reranked(query: Query, candidates: Sequence[Candidate], reranker: Reranker) -> list[Candidate]:
    found = scores(query, [candidate.pieces for candidate in candidates], reranker).tolist()
    rescored = (
        candidate._replace(score=score, signals=(candidate.signals or {}) | {"reranker": score})
        for candidate, score in zip(candidates, found, strict=True)
    )
    return sorted(rescored, key=lambda candidate: -candidate.score)


def _line(piece: Piece) -> str:
    return f"{piece.record.name or piece.record.role}: {encodable(piece.record.content[piece.start : piece.stop])}"
