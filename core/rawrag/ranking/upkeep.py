"""Where upkeep meets a recall: pins, the policy's composite, and what the archive has to give."""

import copy
import itertools
import math
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rawrag import keywords
from rawrag.budget import Candidate
from rawrag.filters import Filters
from rawrag.index import Index, Snapshot
from rawrag.policy import Policy
from rawrag.pool import Floats, Mask, Piece, Pool
from rawrag.postings import Ints
from rawrag.ranking.query import Query, gist
from rawrag.ranking.tickets import exchange
from rawrag.store import archive
from rawrag.store.uses import Uses, usage

AHEAD = 1000.0  # the score of what goes in ahead of the ranking
REWEIGHED = 96  # candidates; the composite moves nothing further than this
LOGIT_SCALE = 3.0  # relevance is 1 for the best score, and falls by a factor of e over this much

# How much better than anything live an archived passage must match: by cosine, or by its share of the query's words.
# What has a live successor must do more, since its own wording is bound to fit some queries better.
STALE_MARGINS, LINKED_MARGINS = (0.15, 0.4), (0.3, 0.6)
MOST_FROM_ARCHIVE = 3
MOST_HOLDERS = 8  # passages that may hold a number for it to name something
_STALE = np.iinfo(np.int64).min

_links: weakref.WeakKeyDictionary[Index, Ints] = weakref.WeakKeyDictionary()


class FromArchive(NamedTuple):
    candidates: list[Candidate]
    regretted: set[str]
    """The users whose archives held a far better match."""


def always(pool: Pool) -> Iterator[Candidate]:
    for index, *_ in pool.parts:
        for position in list(index.always):
            if index.records[position].content.strip() and pool.admits(index.records[position]):
                yield Candidate([Piece.of(index, position)], AHEAD, signals={"pinned": AHEAD})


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


def reopen(pool: Pool) -> None:
    """Allows the passages that the archive must not hide.

    Those are a window that only begins in the archive, and a repeat whose keeper the filters leave out.
    """
    for part, first in zip(pool.parts, pool.firsts, strict=False):
        here = slice(first, first + len(part.vectors))
        hidden = pool.wanted[here] & ~pool.allowed[here]
        if part.source.windows:
            for number in np.flatnonzero(hidden) + first:
                pool.allowed[number] = int(number - first) in part.source.windows and bool(pool.pieces(int(number)))
        elif pool.filters != Filters():
            links, places = _link_of_each(part), np.array(part.source.places)[part.columns.message]
            pool.allowed[here] |= hidden & (links > 0) & ~np.isin(links, places[pool.wanted[here]])


def from_archive(query: Query, pool: Pool, regrets: bool) -> FromArchive:
    """Archived exchanges that the query names by a number, or that match it far better than anything live."""
    links = np.concatenate([_link_of_each(part) for part in pool.parts])
    hidden = pool.wanted & ~pool.allowed & (links != archive.RETIRED)
    live = pool.allowed
    if pool.exclude and pool.filters == Filters():  # what is excluded is in the prompt already
        live = pool.columns.archived == 0
    named = _named(query, pool, hidden, live)
    lead = np.full(pool.size, -1.0)
    if regrets:
        measures = [None if query.vector is None else pool.cosines(query.vector), _share_of_words(query, pool)]
        for measure, stale, linked in zip(measures, STALE_MARGINS, LINKED_MARGINS, strict=True):
            if measure is not None:
                margin = np.where(links == _STALE, stale, linked)
                lead = np.maximum(lead, measure - measure[live].max(initial=0.1) - margin)
    better = np.flatnonzero(hidden & (lead >= 0))
    better = better[np.argsort(-lead[better], kind="stable")]
    wide = copy.copy(pool)
    wide.include_archived = True
    found = FromArchive([], set())
    for number in list(dict.fromkeys([*named, *better[:MOST_FROM_ARCHIVE].tolist()]))[:MOST_FROM_ARCHIVE]:
        for each in exchange(pool, number, hidden):
            if pieces := [piece for piece in wide.pieces(each) if piece.record.folded_into != archive.RETIRED]:
                found.candidates.append(Candidate(pieces, AHEAD, each, {"archive": AHEAD}))
                if links[number] == _STALE or number not in named:  # looking up a folded ticket is no regret
                    found.regretted.add(pieces[0].record.user_id)
    return found if regrets or not found.regretted else FromArchive([], set())


def _link_of_each(part: Snapshot) -> Ints:
    """Each passage's `folded_into`. An index only gains live messages, so the links it began with are all."""
    index = part.source
    if index not in _links:
        known = [_STALE if record.folded_into is None else record.folded_into for record in list(index.records)]
        _links[index] = np.array([*known, _STALE], np.int64)
    return _links[index].take(part.columns.message, mode="clip")


def _holders(pool: Pool, words: Iterable[str]) -> list[Ints]:
    """For each of the words' terms, the passages that hold it."""
    terms = keywords.search_terms(" ".join(words))
    which, holders = pool.occurrences(terms, lambda counts: counts > 0)
    return [holders[which == term] for term in range(len(terms))]


def _named(query: Query, pool: Pool, hidden: Mask, live: Mask) -> list[int]:
    numbers = (word for word in gist(query.text).split() if sum(map(str.isdigit, word)) >= 2)
    rare = (holders for holders in _holders(pool, numbers) if len(holders) <= MOST_HOLDERS and not live[holders].any())
    return [number for holders in rare for number in holders[hidden[holders]].tolist()]


def _share_of_words(query: Query, pool: Pool) -> Floats:
    """Rare words count most. One that nothing holds counts too, so that a stray match isn't the whole query."""
    held, total = np.zeros(pool.size, np.float32), 1e-6
    for holders in _holders(pool, [gist(query.text)]):
        weight = np.log1p(pool.size / (len(holders) + 1))
        held[holders] += weight
        total += weight
    held /= total
    return held
