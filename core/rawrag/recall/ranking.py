"""From a query and a corpus of passages to candidates, the likeliest first."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from rawrag.models import Reranker
from rawrag.presets import Weights
from rawrag.recall import fusion, reranking, selection
from rawrag.recall.arrays import best, distinct
from rawrag.recall.candidates import Candidate
from rawrag.recall.changes import Changes
from rawrag.recall.corpus import Corpus
from rawrag.recall.diversity import Repeats
from rawrag.recall.matches import Matches
from rawrag.recall.query import Query
from rawrag.recall.selection import Offers
from rawrag.recall.shortlist import Shortlist

FLOOR = 2e-5  # the default, for a query that needs memory
SEARCH_FLOOR = 1e-7  # whoever searches wants memory, whatever their words
QUIET = 0.4  # a query that is less likely than this to need memory gets none by default
SMALL_TALK = 0.1  # and one that is less likely than this is small talk, even if it is a word or two
BEST_ONLY = 0.05  # the floor for a few bare words, if they need memory at all
FOLLOWED, AT_ONCE = 80, 48  # the likeliest passages, whose changes may be offered; and offers that are prepared at once
ASKED_AGAIN = 0.4  # how close a passage is to the query, where 1 is the query itself
CHANGE_WORTH = 2.5  # an outdated fact without its change is worse than neither


class Ranking:
    def __init__(self, query: Query, corpus: Corpus, weights: Weights) -> None:
        self.corpus, self.weights = corpus, weights
        self.shortlist = Shortlist(Matches(query, corpus))
        self.fused = fusion.fuse(self.shortlist, weights)

    @property
    def default_floor(self) -> float:
        if self.fused.gate >= QUIET:
            return FLOOR
        return self.fused.gate * BEST_ONLY if self._is_lookup() else 1.0

    def _is_lookup(self) -> bool:
        """Bare words read a little like small talk, but less than "thanks" does."""
        words = self.shortlist.words
        is_held = bool(self.corpus.allowed[words.verbatim].any())
        is_bare = words.is_topic or (is_held and " " not in words.text.strip())
        return (is_held and words.is_particular) or (is_bare and self.fused.gate > SMALL_TALK)

    def rerank(self, reranker: Reranker, count: int) -> None:
        self.fused = reranking.second_opinion(self.shortlist, self.fused, reranker, count)

    def candidates(self, changes: Changes, floor: float, explain: bool) -> Iterator[Candidate]:
        return self._candidates(self._offers(changes), changes, floor, explain)

    def _candidates(self, likely: Offers, changes: Changes, floor: float, explain: bool) -> Iterator[Candidate]:
        repeats, offered = Repeats(self.corpus), set[int]()
        for block in self._blocks(likely, floor):
            scores, stretches = self._scores(block).tolist(), selection.stretches(self.corpus, block)
            repeats.prepare(block.passages)
            for at, (centre, passages) in enumerate(zip(block.passages.tolist(), stretches, strict=True)):
                if offered.issuperset(passages) or not repeats.admits(centre):
                    continue
                if not changes.knows(centre):
                    changes.follow([number for each in stretches[at:] for number in each])
                tied = [each for each in changes.tied_to(passages) if each not in passages]
                offered.update(passages, tied)
                yield self._candidate(centre, passages, tied, scores[at], explain, changes)

    def _offers(self, changes: Changes) -> Offers:
        """What may have changed a likely passage is likely too."""
        listed, whole, alone = self.shortlist.numbers, self.fused.whole, self.fused.alone
        likely = np.flatnonzero(self.shortlist.by_user)
        likely = likely[best((whole + alone)[likely], FOLLOWED)]
        worth = CHANGE_WORTH * np.minimum((alone + whole / self.corpus.doubt**2)[likely], 1)
        as_change = worth @ changes.chances(listed[likely])
        numbers = distinct(listed, changes.changes)
        odds = np.zeros((2, len(numbers)), np.float32)
        odds[:, numbers.searchsorted(listed)] = whole, alone
        named = self.shortlist.matches.singles_out(numbers)
        odds[1, named] = np.maximum(odds[1, named], 2 * BEST_ONLY)
        rows = numbers.searchsorted(changes.changes)
        odds[1, rows] = np.maximum(odds[1, rows], (as_change - odds[0, rows]) * self.corpus.allowed[changes.changes])
        return selection.offers(self.corpus, numbers, *odds)

    def _blocks(self, likely: Offers, floor: float) -> Iterator[Offers]:
        """With no floor, the rough score goes on past the shortlist."""
        count = int(np.count_nonzero(self._scores(likely) >= floor))
        for at in range(0, count, AT_ONCE):
            here = slice(at, min(at + AT_ONCE, count))
            yield Offers(likely.passages[here], likely.odds[here], likely.whole[here])
        if not floor:
            rest = np.flatnonzero(self.corpus.allowed)
            rest = rest[np.argsort(-self.shortlist.rough[rest])]
            for part in (rest[at : at + AT_ONCE] for at in range(0, len(rest), AT_ONCE)):
                yield Offers(part, np.zeros(len(part), np.float32), np.zeros(len(part), bool))

    def _scores(self, offers: Offers) -> NDArray[np.float64]:
        return (self.fused.gate * offers.odds / (1 + offers.odds)).astype(np.float64)

    def _candidate(
        self, centre: int, passages: range, tied: Sequence[int], score: float, explain: bool, changes: Changes
    ) -> Candidate:
        pieces_of = self.corpus.pieces
        others = [piece for number in tied for piece in pieces_of(number)]
        pieces = pieces_of(passages[0], passages[-1]) + others
        core = pieces
        if len(passages) > 1:
            core = [each for number in (centre, *changes.tied_to([centre])) for each in pieces_of(number)]
        matches = self.shortlist.matches
        asked_again = matches.by_user.item(centre) and matches.cosine.item(centre) * matches.to_closeness > ASKED_AGAIN
        if (asked_again or not tied) and (
            companion := selection.companion(self.corpus, passages, asked_again)
        ) is not None:
            pieces = pieces + pieces_of(companion)
        signals = self._explained(centre, bool(tied)) if explain else None
        return Candidate(pieces, score, centre, signals, False, core, bool(tied))

    def _explained(self, number: int, is_tied: bool) -> dict[str, float]:
        rows = np.flatnonzero(self.shortlist.numbers == number)
        found = fusion.explain(self.fused, self.weights, rows.item()) if len(rows) else {}
        return found | {"correction: tied": 1.0} if is_tied else found
