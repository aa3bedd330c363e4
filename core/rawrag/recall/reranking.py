"""Asks a cross-encoder about the best few candidates."""

import threading
from collections.abc import Sequence

import numpy as np

from rawrag.errors import ModelError
from rawrag.messages import encodable
from rawrag.models import Reranker
from rawrag.models.vectors import Floats
from rawrag.recall.arrays import best
from rawrag.recall.candidates import Candidate
from rawrag.recall.corpus import Piece
from rawrag.recall.fusion import Fusion
from rawrag.recall.query import Query
from rawrag.recall.shortlist import Shortlist
from rawrag.text.gist import gist

WEIGHT = 0.1  # of a cross-encoder's logit, beside the fusion's: more loses recall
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
        candidate._replace(score=score, signals={"reranker": score, "nearest: cosine": candidate.score})
        for candidate, score in zip(candidates, found, strict=True)
    )
    return sorted(rescored, key=lambda candidate: -candidate.score)


def second_opinion(shortlist: Shortlist, fused: Fusion, reranker: Reranker, count: int) -> Fusion:
    """As one more signal: the likeliest passages keep the sum of their odds, and the reranker shifts it among them."""
    total = fused.odds.sum(axis=0)
    top = np.sort(best(total, count))
    if len(top := top[total[top] > 0]) < 2:
        return fused
    found = scores(shortlist.query, list(map(shortlist.corpus.pieces, shortlist.numbers[top].tolist())), reranker)
    opinion = np.zeros(len(total), np.float32)
    opinion[top] = WEIGHT * (found - found.max())
    opinion[top] -= np.log(np.average(np.exp(opinion[top]), weights=total[top]) + 1e-30)
    return fused._replace(odds=fused.odds * np.exp(opinion.clip(-30, 30)), values=fused.values | {"reranker": opinion})


def _line(piece: Piece) -> str:
    return f"{piece.record.name or piece.record.role}: {encodable(piece.text)}"
