"""Asks a cross-encoder about the best few candidates."""

import threading
from collections.abc import Sequence

import numpy as np

from rawrag.errors import ModelError
from rawrag.messages import encodable
from rawrag.models import Reranker
from rawrag.models.vectors import Floats
from rawrag.recall.budget import Candidate
from rawrag.recall.corpus import Corpus, Piece
from rawrag.recall.fusion import Fusion
from rawrag.recall.matches import best
from rawrag.recall.query import Query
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


def second_opinion(query: Query, corpus: Corpus, fused: Fusion, reranker: Reranker, count: int) -> Fusion:
    """As one more signal: the likeliest passages share their likelihood out anew, and the rest keep theirs."""
    total = fused.whole + fused.alone
    top = np.sort(best(total, count))
    if len(top := top[total[top] > 0]) < 2:
        return fused
    found = scores(query, [corpus.pieces(number) for number in top.tolist()], reranker)
    opinion = np.zeros(corpus.size, np.float32)
    opinion[top] = WEIGHT * (found - found.max())
    opinion[top] -= np.log(np.average(np.exp(opinion[top]), weights=total[top]) + 1e-30)
    factors = np.exp(opinion.clip(-30, 30))
    return fused._replace(
        whole=fused.whole * factors,
        alone=fused.alone * factors,
        relevance=fused.relevance + opinion,
        values=fused.values | {"reranker": opinion},
    )


def _line(piece: Piece) -> str:
    return f"{piece.record.name or piece.record.role}: {encodable(piece.text)}"
