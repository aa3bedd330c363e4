"""What the archive has to give to a recall."""

import copy
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rawrag.index.columns import NOT_FOLDED, Ints, Mask
from rawrag.models.vectors import Floats
from rawrag.recall.candidates import CERTAIN, Candidate
from rawrag.recall.corpus import Corpus
from rawrag.recall.exchanges import exchange
from rawrag.recall.query import Query
from rawrag.store import archive
from rawrag.store.filters import Filters
from rawrag.text import keywords
from rawrag.text.gist import gist

# How much better than anything live an archived passage must match: by cosine, or by its share of the query's words.
# What has a live successor must do more, since its own wording is bound to fit some queries better.
STALE_MARGINS, LINKED_MARGINS = (0.15, 0.4), (0.3, 0.6)
MOST_FROM_ARCHIVE = 3
MOST_HOLDERS = 8  # passages that may hold a number for it to name something


class FromArchive(NamedTuple):
    candidates: list[Candidate]
    regretted: set[str]
    """The users whose archives held a far better match."""


def reopen(corpus: Corpus) -> None:
    """Allows the passages that the archive must not hide.

    Those are a window that only begins in the archive, and a repeat whose keeper the filters leave out.
    """
    for part, first in zip(corpus.parts, corpus.firsts, strict=False):
        here = slice(first, first + len(part.packed))
        hidden = corpus.wanted[here] & ~corpus.allowed[here]
        if part.source.windows:
            for number in np.flatnonzero(hidden) + first:
                corpus.allowed[number] = int(number - first) in part.source.windows and bool(corpus.pieces(int(number)))
        elif corpus.filters != Filters():
            links, places = part.columns.folded_into, np.array(part.source.places)[part.columns.message]
            corpus.allowed[here] |= hidden & (links > 0) & ~np.isin(links, places[corpus.wanted[here]])


def from_archive(query: Query, corpus: Corpus, regrets: bool) -> FromArchive:
    """Archived exchanges that the query names by a number, or that match it far better than anything live."""
    links = corpus.columns.folded_into
    hidden = corpus.wanted & ~corpus.allowed & (links != archive.RETIRED)
    live = corpus.allowed
    if corpus.exclude and corpus.filters == Filters():  # what is excluded is in the prompt already
        live = ~(corpus.columns.archived | corpus.columns.abandoned)
    named = _named(query, corpus, hidden, live)
    lead = np.full(corpus.size, -1.0)
    if regrets:
        measures = [None if query.vector is None else corpus.cosines(query.vector), _share_of_words(query, corpus)]
        for measure, stale, linked in zip(measures, STALE_MARGINS, LINKED_MARGINS, strict=True):
            if measure is not None:
                margin = np.where(links == NOT_FOLDED, stale, linked)
                lead = np.maximum(lead, measure - measure[live].max(initial=0.1) - margin)
    better = np.flatnonzero(hidden & (lead >= 0))
    better = better[np.argsort(-lead[better], kind="stable")]
    wide = copy.copy(corpus)
    wide.include_archived = True
    found = FromArchive([], set())
    for number in list(dict.fromkeys([*named, *better[:MOST_FROM_ARCHIVE].tolist()]))[:MOST_FROM_ARCHIVE]:
        for each in exchange(corpus, number, hidden):
            if pieces := [piece for piece in wide.pieces(each) if piece.record.folded_into != archive.RETIRED]:
                found.candidates.append(Candidate(pieces, CERTAIN, each, {"archive": CERTAIN}))
                if links[number] == NOT_FOLDED or number not in named:  # looking up a folded ticket is no regret
                    found.regretted.add(pieces[0].record.user_id)
    return found if regrets or not found.regretted else FromArchive([], set())


def _holders(corpus: Corpus, words: Iterable[str]) -> list[Ints]:
    """For each of the words' terms, the passages that hold it."""
    terms = keywords.search_terms(" ".join(words))
    which, holders = corpus.occurrences(terms, lambda counts: counts > 0)
    return [holders[which == term] for term in range(len(terms))]


def _named(query: Query, corpus: Corpus, hidden: Mask, live: Mask) -> list[int]:
    numbers = (word for word in gist(query.text).split() if sum(map(str.isdigit, word)) >= 2)
    rare = (
        holders for holders in _holders(corpus, numbers) if len(holders) <= MOST_HOLDERS and not live[holders].any()
    )
    return [number for holders in rare for number in holders[hidden[holders]].tolist()]


def _share_of_words(query: Query, corpus: Corpus) -> Floats:
    """Rare words count most. One that nothing holds counts too, so that a stray match isn't the whole query."""
    held, total = np.zeros(corpus.size, np.float32), 1e-6
    for holders in _holders(corpus, [gist(query.text)]):
        weight = np.log1p(corpus.size / (len(holders) + 1))
        held[holders] += weight
        total += weight
    held /= total
    return held
