"""From a query and a corpus of passages to candidates, in the order in which they should fill the budget."""

import itertools
from collections.abc import Iterator

from rawrag.models import Reranker
from rawrag.presets import Preset, Weights
from rawrag.recall import fusion, nearest, reranking, selection
from rawrag.recall.budget import Candidate
from rawrag.recall.corpus import Corpus
from rawrag.recall.diversity import Repeats
from rawrag.recall.matches import Matches
from rawrag.recall.query import Query

SMALL_TALK_HITS = 3


def rank(query: Query, corpus: Corpus, preset: Preset, reranker: Reranker | None, explain: bool) -> Iterator[Candidate]:
    if preset.weights is None:
        candidates = nearest.nearest(query, corpus, preset.candidates)
        return iter(reranking.reranked(query, candidates, reranker) if reranker else candidates)
    matches = Matches(query, corpus)
    fused = fusion.fuse(matches, preset.weights)
    if query.is_small_talk:  # it needs nothing, unless those very words are being looked for
        fused = fused._replace(whole=0 * fused.whole, alone=fused.likelihoods["match"] * (matches.bm25 > 0.5))
    elif reranker:
        fused = reranking.second_opinion(query, corpus, fused, reranker, preset.candidates)
    found = _candidates(matches, fused, preset.weights if explain else None)
    return itertools.islice(found, SMALL_TALK_HITS if query.is_small_talk else None)


def _candidates(matches: Matches, fused: fusion.Fusion, explained: Weights | None) -> Iterator[Candidate]:
    corpus, repeats = matches.corpus, Repeats(matches.corpus)
    before, after = selection.companions(matches)
    offered: set[int] = set()
    for first, best, last in selection.offers(matches, fused.whole, fused.alone, repeats.left):
        if offered.issuperset(range(first, last + 1)):
            continue
        pieces = corpus.stretch(first, last)
        if pieces and repeats.admits(best):
            offered.update(range(first, last + 1))
            core = None
            if first < last:
                best = first + int(fused.relevance[first : last + 1].argmax())
                core = next(iter(corpus.pieces(best)), None)
            signals = None if explained is None else fusion.explain(fused, explained, best)
            if (companion := before.item(first)) >= 0 or (companion := after.item(last)) >= 0:
                pieces += corpus.pieces(companion)
            yield Candidate(pieces, fused.relevance.item(best), best, signals, core=core)
