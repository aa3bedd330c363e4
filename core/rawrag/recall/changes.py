"""Ties what the user said to the later words that changed it, which seldom share any with the query."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rawrag.index.columns import Ints, Mask
from rawrag.index.postings import edges, holders_in, run_of, spread, terms_in
from rawrag.models.vectors import Floats
from rawrag.policy import DAY
from rawrag.recall.arrays import best, distinct
from rawrag.recall.corpus import Corpus

MOST_CHANGES, LEAST_CHANGE = 80, -4.5  # passages that are tried as changes, and the logit of their tag
FEW = 12  # a term that occurs no more often than this ties two passages together
TIED = 0.33  # from this chance on, a passage never comes without its change
SURELY_TIED = 0.55  # and from this one, nor does the change without it
LONGEST_CHAIN = 6


class Changes:
    """Works out which passage changed which, for the passages that it is asked about."""

    def __init__(self, corpus: Corpus, weights: Mapping[str, float], leaning: Floats | None = None) -> None:
        """In a long history, `leaning` says for each passage how much it is to be preferred as a change."""
        self.corpus, self.weights = corpus, weights
        self._own: Mask = corpus.allowed & corpus.columns.by_user
        own = np.flatnonzero(self._own)
        logits = corpus.logit("change", own)
        own, logits = own[logits > LEAST_CHANGE], logits[logits > LEAST_CHANGE]
        if leaning is not None:  # a change that follows a good match at once needn't match itself
            logits += np.maximum(leaning[own], leaning[(own - 2).clip(0)]) / 2
        self.changes: Ints = own[best(logits, MOST_CHANGES)]
        self.waiting: list[int] = []  # passages to be followed along with the next that are
        self._next: dict[int, tuple[int, float]] = {}
        self._changed: dict[int, tuple[float, int]] = {}  # what each change most surely changed

    def chances(self, facts: Ints) -> Floats:
        """That each of `changes` changed each fact. What a row lacks of 1 is the chance that the fact still holds."""
        count, facts, self.waiting = len(facts), np.append(facts, np.array(self.waiting, np.int64)), []
        odds: Floats = np.zeros((len(facts), len(self.changes)), np.float32)
        if not odds.size or not self.weights:
            self._next.update(dict.fromkeys(facts.tolist(), (-1, 0.0)))
            return odds[:count]
        for name, values in self.signals(facts).items():
            odds += np.float32(self.weights.get(name, 0)) * values
        np.exp(odds.clip(max=60), out=odds)
        odds *= self.may_change(facts)
        odds /= 1 + odds.sum(axis=1, keepdims=True)
        likeliest = zip(self.changes[odds.argmax(axis=1)].tolist(), odds.max(axis=1).tolist(), strict=True)
        for fact, (change, chance) in zip(facts.tolist(), likeliest, strict=True):
            self._next[fact] = change, chance
            if chance >= TIED:
                self._changed[change] = max((chance, fact), self._changed.get(change, (0.0, 0)))
        return odds[:count]

    def knows(self, number: int) -> bool:
        """Whether it has been followed, or needn't be."""
        return number in self._next or not self._own[number]

    def follow(self, numbers: Iterable[int]) -> None:
        """Prepares `after` for these passages, all at once, and for the changes that have been found so far."""
        if new := {number for number in numbers if number not in self._next and self._own[number]}:
            self.chances(np.array(sorted(new | (self._changed.keys() - self._next.keys())), np.int64))

    def after(self, number: int, least: float = TIED) -> list[int]:
        """Its change, that change's change, and so on."""
        chain = [number]
        while self._own[chain[-1]] and len(chain) <= LONGEST_CHAIN:
            if chain[-1] not in self._next:
                self.follow(chain[-1:])
            change, chance = self._next[chain[-1]]
            if chance < least:
                break
            chain.append(change)
        return chain[1:]

    def tied_to(self, numbers: Sequence[int]) -> list[int]:
        """What corrected these passages, and what they correct, as far as that has been followed."""
        found = []
        for number in numbers:
            if self._changed.get(number, (0, 0))[0] >= SURELY_TIED:
                found.append(self._changed[number][1])
            if self._next.get(number, (-1, 0))[1] >= TIED:
                found += self.after(number)
        return list(dict.fromkeys(found))

    def may_change(self, facts: Ints) -> Mask:
        """The same speaker's later words: by date, so that imported old chats are never later, and then by arrival."""
        columns, both = self.corpus.columns, np.concatenate([facts, self.changes])
        each = distinct(both)
        order = np.lexsort((columns.message[each], columns.time[each])).argsort()[each.searchsorted(both)]
        speaker = columns.name[both] * len(self.corpus.firsts) + np.searchsorted(self.corpus.firsts, both, "right")
        count = len(facts)
        allowed: Mask = (order[count:] > order[:count, None]) & (speaker[count:] == speaker[:count, None])
        return allowed

    def signals(self, facts: Ints) -> dict[str, NDArray[Any]]:
        """A row for each fact, and a column for each of `changes`."""
        corpus, columns, changes = self.corpus, self.corpus.columns, self.changes
        likeness = self._likeness(facts, changes)
        shared, shared_with_its_lead = self._shared_terms(facts)
        rule, other_rule = corpus.likelihood("instruction", facts)[:, None], corpus.likelihood("instruction", changes)
        sitting = columns.sitting[changes] == columns.sitting[facts, None]
        turns = columns.message[changes] - columns.message[facts, None]
        just_before = sitting & (turns <= 2) & (changes - facts[:, None] <= 4)
        days, fact_days = ((columns.time[each] // DAY).astype(np.float32) for each in (changes, facts))
        was_a_fact = np.maximum(*(corpus.logit(tag, facts) for tag in ("fact", "instruction")))
        return {
            "like_the_fact": likeness,
            "very_like": np.maximum(likeness - 0.4, 0),
            "shares_rare_words": shared,
            "its_lead_shares_them": np.maximum(shared_with_its_lead - shared, 0) * (turns != 0),
            "is_a_change": corpus.logit("change", changes).clip(max=4)[None],
            "is_a_fact": corpus.logit("fact", changes).clip(-4, 4)[None],
            "was_a_fact": was_a_fact.clip(-5, 3)[:, None],
            "was_an_event": corpus.logit("event", facts).clip(-5, 3)[:, None],
            "both_instruct": rule * other_rule,
            "one_instructs": np.abs(rule - other_rule),
            "same_sitting": sitting,
            "just_before": just_before,
            "corrects_at_once": (just_before & (turns > 0)) * corpus.likelihood("change", changes),
            "delay": np.log1p(np.abs(days - fact_days[:, None])),
            "rivals": np.full((1, 1), np.log(len(changes)), np.float32),
            "always": np.ones((1, 1), np.float32),
        }

    def _likeness(self, facts: Ints, others: Ints) -> Floats:
        """Without what all of the history has in common, cosines mean much the same whatever the embedder."""
        corpus, both, count = self.corpus, np.concatenate([facts, others]), len(facts)
        mean = corpus.mean_vector
        usual = corpus.products(both, mean) - np.vecdot(mean, mean) / 2
        scales = corpus.columns.embedded[both] / np.sqrt(np.maximum(1 - 2 * usual, 1e-3))
        centred: Floats = corpus.likeness(facts, others) - usual[:count, None] - usual[count:]
        centred *= scales[:count, None] * scales[count:]
        return centred

    def _shared_terms(self, facts: Ints) -> Floats:
        """As logarithms: the rare terms that each fact shares with each change, and with the passage before that."""
        (holders, columns), width = self._holders, 2 * len(self.changes)
        starts = holders.searchsorted(facts)
        rows, positions = spread(starts, holders.searchsorted(facts, "right") - starts)
        shared = np.bincount(rows * width + columns[positions], minlength=len(facts) * width)
        logs: Floats = np.log1p(shared, dtype=np.float32).reshape(len(facts), 2, -1).swapaxes(0, 1)
        return logs

    @cached_property
    def _holders(self) -> tuple[Ints, Ints]:
        """In order, the passages that share a rare term with a change or its lead, and with which."""
        # The words before a change often name what it changes: "The dairy was late again. So I've gone elsewhere."
        leads = np.where(self.corpus.columns.first[self.changes] < self.changes, self.changes - 1, self.changes)
        columns, terms = self.corpus.terms(np.concatenate([self.changes, leads]))
        entries = run_of(terms, np.arange(2 * len(leads)), np.bincount(columns, minlength=2 * len(leads)))
        starts = (bounds := edges(terms := terms_in(entries)))[:-1]
        counts = bounds[1:] - starts
        few = min(FEW, 2 + self.corpus.size // 25)
        starts, counts = starts[counts <= few], counts[counts <= few]
        which, holders = self.corpus.occurrences(terms[starts], lambda found: found <= few)
        pairs, positions = spread(starts[which], counts[which])
        by_holder = holders[pairs].argsort()
        return holders[pairs[by_holder]], holders_in(entries[positions[by_holder]])
