"""What a query's words say, and which passages hold them. This is done while its vector is being made."""

import re
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from rawrag.index.columns import Ints, Mask
from rawrag.index.postings import edges
from rawrag.models.tagger import Tagger
from rawrag.models.vectors import Floats
from rawrag.recall.arrays import share_of_best
from rawrag.recall.corpus import Corpus
from rawrag.text import dates, keywords
from rawrag.text.gist import gist

Bits = NDArray[np.uint32]

MOST_TERMS = 32  # one bit each
SHORT_HISTORY = 500  # passages
MOST_SLIPS = 2
TYPED_CHARACTERS = 80  # a longer query has enough other words to go by, if one is misspelt
LEAST_WEIGHT = 0.3  # added to a query's, so that holding all of a query of common words says little
SATURATION, LENGTH_NORM = 1.2, 0.6  # BM25's k1 and b

_BYTE_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little").astype(np.float32)
_LONG_WORD = re.compile(r"\b[a-z]{6,16}\b")  # a shorter one is a slip away from too many others
_WHEN = re.compile(
    r"^\W*(?:when|quando|cu[aá]ndo|quand|wann)\b|\b(?:how long|wh(?:at|ich) (?:year|month|day|date))\b", re.IGNORECASE
)
_HOW_MANY = re.compile(r"\b(?:how (?:many|much|long|old)|quant[oa]s|cu[aá]nt[oa]s|combien|wie viele?)\b", re.IGNORECASE)
_ASKS_FOR = {keywords.TIME_WORD: _WHEN, keywords.NUMBER: _HOW_MANY}


class Words:
    """`bm25` and `held` have an entry for each passage, and last a zero, so that -1 can stand for no passage."""

    def __init__(self, text: str, now: datetime, corpus: Corpus, tagger: Tagger) -> None:
        self.text, self.corpus, short = text, corpus, gist(text)
        is_typed, few = len(text) <= TYPED_CHARACTERS, text.lower().rstrip("?").split(None, 2)
        self.rare_words = [word for word in _LONG_WORD.findall(text.lower() * is_typed) if not tagger.knows(word)]
        """Those that may be misspelt."""
        self.is_particular = bool(self.rare_words) or (is_typed and any(map(str.isdigit, text)))
        self.is_topic = len(few) <= 2 and all(word.isalpha() and tagger.knows(word) for word in few)
        """One or two bare words, and no gibberish."""
        self.about = dates.mentioned_periods(short, now)
        """The days that it is about, whenever they were spoken of."""
        self.is_of_a_time_alone = bool(self.about) and keywords.says_nothing(dates.TIME_WORDS.sub("", text))
        """As "What do I have tomorrow?" is."""
        self.expected_marks = sum(mark for mark, asks in _ASKS_FOR.items() if asks.search(short))
        """What an answer would hold: a time, or a number."""
        self.direction, self.names = dates.direction(short), keywords.names(short, opening=False)
        self._find_terms()

    def weight_of(self, held: Bits) -> Floats:
        """Of those terms, as a share of all the query's terms."""
        total = np.zeros(len(held), np.float32)
        for first in range(0, len(self._weights), 8):
            weights = self._weights[first : first + 8] / self.query_weight
            total += (_BYTE_BITS[:, : len(weights)] @ weights).take((held >> first).astype(np.uint8))
        return total

    @property
    def _searched(self) -> str:
        """Its "tomorrow" is another day than that of a message with the same word."""
        if self.is_of_a_time_alone:
            return ""
        return dates.RELATIVE_DAY.sub("", self.text) if self.about else self.text

    def _find_terms(self) -> None:
        """`bm25` is a share of the best. `held` has a bit for each of the query's terms that the passage holds."""
        size = self.corpus.size
        terms = keywords.search_terms(self._searched, short_history=size < SHORT_HISTORY)
        missing = self.corpus.frequencies(terms) == 0
        if missing.any() and len(meant := self._meant(terms[missing])):
            terms = np.union1d(terms, meant)

        def rarest(counts: Ints) -> Mask:
            """Common terms say little and cost much. The rarest is always read."""
            order = np.argsort(counts, kind="stable")
            order = order[counts[order] > 0][:MOST_TERMS]
            chosen = np.zeros(len(counts), bool)
            chosen[order[counts[order] <= max(size // 5, 100)]] = chosen[order[:1]] = True
            return chosen

        which, holders = self.corpus.occurrences(terms, rarest)
        pairs = edges(which * size + holders)  # a passage's occurrences of a term are side by side
        which, holders, repeats = which[pairs[:-1]], holders[pairs[:-1]], pairs[1:] - pairs[:-1]
        counts = np.bincount(which, minlength=len(terms))
        found = np.flatnonzero(counts)
        found = found[np.argsort(counts[found], kind="stable")[:MOST_TERMS]]
        bits = np.full(len(terms), -1)
        bits[found] = np.arange(len(found))
        kept = bits[which] >= 0
        bits, holders, repeats = bits[which][kept], holders[kept], repeats[kept]
        self._weights = np.log1p((size - counts[found] + 0.5) / (counts[found] + 0.5)).astype(np.float32)
        # A term that nothing holds counts too, so that a stray match isn't the whole query.
        unheld = np.count_nonzero(missing) * (len(terms) == len(missing))
        self.query_weight = float(self._weights.sum() + unheld * np.log1p(size) + LEAST_WEIGHT)
        lengths = self.corpus.columns.terms[holders] / self.corpus.columns.usual_terms
        scores = self._weights[bits] * repeats / (repeats + SATURATION * (1 - LENGTH_NORM + LENGTH_NORM * lengths))
        self.bm25 = share_of_best(np.bincount(holders, scores, size + 1).astype(np.float32))
        self.held: Bits = np.bincount(holders, np.exp2(bits), size + 1).astype(np.uint32)
        whole = holders[bits == 0] if not missing.any() else holders[:0]
        self.verbatim: Ints = whole[self.held[whole] == 2 ** len(found) - 1]  # the passages that hold every term

    def _meant(self, missing: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """The history's terms that are one slip away from a word that neither it nor the dictionary has."""
        slips = [word for word in self.rare_words if keywords.stem_term(word) in missing][:MOST_SLIPS]
        guesses = np.concatenate([missing[:0], *map(keywords.respellings, slips)])
        return guesses[self.corpus.frequencies(guesses) > 0] if slips else guesses
