"""Follows a fact to the later message that may have changed it, which seldom shares words with the query."""

from collections.abc import Mapping

import numpy as np

from rawrag.index.postings import Ints
from rawrag.models.vectors import Floats
from rawrag.recall.corpus import Corpus, Mask
from rawrag.recall.matches import best
from rawrag.text import keywords

FACTS, SHORTLIST = 32, 256
WORTH_FOLLOWING = 0.008, 0.15  # a fact, and then a change that may have been changed in turn
FEW = 12  # a term that occurs no more often than this ties two passages together


def signals(corpus: Corpus, facts: Ints, shortlist: Ints, aside: Floats) -> dict[str, Floats]:
    """A row for each fact, and a column for each passage on the shortlist. `aside` holds logs of likelihoods."""
    packed = list(map(corpus.terms, facts.tolist()))
    rows = np.arange(len(facts)).repeat([len(each) // keywords.TERM.itemsize for each in packed])
    which, holders = corpus.occurrences(keywords.unpack(b"".join(packed)), lambda counts: counts <= FEW)
    column = np.full(corpus.size, len(shortlist))
    column[shortlist] = np.arange(len(shortlist))
    shared = np.zeros((len(facts), len(shortlist) + 1), np.float32)
    np.add.at(shared, (rows[which], column[holders]), np.float32(1))
    return {
        "like_the_fact": np.vecdot(corpus.vectors(facts)[:, None], corpus.vectors(shortlist)),
        "shares_rare_words": np.log1p(shared[:, :-1]),
        "is_an_aside": aside[None, shortlist],
    }


def are_later(corpus: Corpus, facts: Ints, shortlist: Ints) -> Mask:
    """By date, so that imported old chats never count as later; and on one date, by arrival."""
    time, message = corpus.columns.time, corpus.columns.message
    delay = time[shortlist] - time[facts, None]
    later: Mask = (delay > 0) | ((delay == 0) & (message[shortlist] > message[facts, None]))
    return later


def likelihoods(corpus: Corpus, of_facts: Floats, aside: Floats, weights: Mapping[str, float]) -> Floats:
    """How likely each passage is to be needed as a change. `of_facts` is zero where the user didn't speak."""
    found = np.zeros(corpus.size, np.float32)
    spoken = np.flatnonzero(of_facts)
    if len(spoken) < 2 or not weights:
        return found
    shortlist = spoken[best(aside[spoken], SHORTLIST)]
    aside = aside - np.logaddexp.reduce(aside[shortlist])
    facts, worth = spoken, of_facts[spoken]
    for least in WORTH_FOLLOWING:
        likely = np.flatnonzero(worth > least)
        if not len(likely := likely[best(worth[likely], FACTS)]):
            break
        facts, worth = shortlist, worth[likely] @ _chances(corpus, facts[likely], shortlist, aside, weights)
        found[shortlist] += worth
    return found


def _chances(corpus: Corpus, facts: Ints, shortlist: Ints, aside: Floats, weights: Mapping[str, float]) -> Floats:
    """That each passage changed each fact. What a row lacks of 1 is the chance that the fact still holds."""
    parts = (weights.get(name, 0) * each for name, each in signals(corpus, facts, shortlist, aside).items())
    logits = sum(parts, -np.float32(weights.get("unchanged", 0)))
    odds: Floats = np.exp(logits.clip(max=60)) * are_later(corpus, facts, shortlist)
    odds /= 1 + odds.sum(axis=1, keepdims=True)
    return odds
