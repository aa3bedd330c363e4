"""What is asked: its words and vector, what kind of turn it is, and whom and when it is about."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rawrag.messages import Message, encodable, kind_of
from rawrag.models.tagger import KINDS, Reading
from rawrag.models.vectors import Floats, unit
from rawrag.recall.corpus import Corpus
from rawrag.recall.words import Words
from rawrag.text import dates, keywords
from rawrag.text.gist import MOST_CHARACTERS, gist
from rawrag.write.indexer import Indexer

SEARCHED_CHARACTERS, REQUEST_CHARACTERS = 20_000, 200
EARLIER_TURNS, EARLIER_CHARACTERS = 6, 240
LEANS = 0.3  # from this probability on, a turn is read with those before it

Embed = Callable[[str], Floats | None]


@dataclass(frozen=True)
class Query:
    words: Words = field(repr=False)
    vector: Floats | None = field(repr=False)
    now: datetime
    kinds: dict[str, float] = field(default_factory=dict)  # the probability of each of the tagger's KINDS
    needs: Floats | None = field(default=None, repr=False)  # a vector like those of the facts that it rests on
    people: tuple[str, ...] = ()  # the speakers that it asks about. If there is one, `text` no longer names them.
    leans: float = 0  # on earlier turns, which `text` then holds

    @property
    def text(self) -> str:
        return self.words.text

    @property
    def speaker(self) -> str | None:
        return self.people[0] if len(self.people) == 1 else None

    @cached_property
    def said_in(self) -> list[dates.Period]:
        """When what it needs was said. In "Book a flight this week", that isn't this week."""
        return dates.named_periods(gist(self.text), self.now, planning=self.kinds["task"] > 0.8)


class _Turn(NamedTuple):
    words: Words
    vector: Floats | None
    kinds: Floats
    leans: float


def parse_query(
    text: str, earlier: Sequence[Message], now: datetime, corpus: Corpus, indexer: Indexer, embed: Embed
) -> Query:
    def read(searched: str, said: str) -> _Turn:
        indexer.expect_query(said)
        reading = indexer.tagger.read(gist(said))  # first, since it lets go of the interpreter lock
        words, vector = Words(searched, now, corpus, indexer.tagger), embed(gist(said))
        logits = _turn_logits(said, reading, vector, indexer)
        return _Turn(words, vector, _kinds(logits), float(1 / (1 + np.exp(-logits[-1]))))

    text, in_their_words, people = _about_people(encodable(gist(text, SEARCHED_CHARACTERS)), corpus)
    words, vector, kinds, leans = read(text, in_their_words)
    if leans >= LEANS and (before := _leaned_on(earlier, indexer)):
        joined = read(f"{before}\n{text}", f"{before}\n{in_their_words}")
        words, kinds = joined.words, leans * joined.kinds + (1 - leans) * kinds
        both = [weight * each for weight, each in ((leans, joined.vector), (1.2 - leans, vector)) if each is not None]
        vector = unit(np.sum([both], axis=1))[0] if both else None
    else:
        leans = 0
    needs = indexer.adapter.needs(vector) if indexer.adapter and vector is not None else vector
    return Query(words, vector, now, dict(zip(KINDS, kinds.tolist(), strict=True)), needs, people, leans)


def _turn_logits(text: str, reading: Reading, vector: Floats | None, indexer: Indexer) -> Floats:
    logits = reading.turn
    if (adapter := indexer.adapter) and vector is not None:
        logits = adapter.turn_with(logits, vector, reading.english)
    if len(text) > MOST_CHARACTERS:  # the request is at one end, and what is pasted would drown it
        ends = (text[:REQUEST_CHARACTERS].partition("\n")[0], text[-REQUEST_CHARACTERS:].rpartition("\n")[2])
        logits = min([logits, *(indexer.tagger.read(end).turn for end in ends)], key=lambda each: _kinds(each)[0])
    return logits


def _kinds(logits: Floats) -> Floats:
    odds: Floats = np.exp(logits[:-1] - logits[:-1].max())
    odds /= odds.sum()
    return odds


def _leaned_on(earlier: Sequence[Message], indexer: Indexer) -> str:
    """As many of the last few turns as it takes to reach one that stands alone."""
    parts: list[str] = []
    for message in reversed(
        [each for each in earlier if kind_of(each.role) != "tool" and each.content][-EARLIER_TURNS:]
    ):
        parts.insert(0, encodable(gist(message.content, EARLIER_CHARACTERS)))
        if kind_of(message.role) == "user" and indexer.tagger.read(parts[0]).turn[-1] < 0:
            break
    return "\n".join(parts)


def _about_people(text: str, corpus: Corpus) -> tuple[str, str, tuple[str, ...]]:
    """People say "I" of themselves, so a query about one speaker loses their name, and is put in their words."""
    people = {name for part in corpus.parts for name in list(part.source.people) if name in text}
    if not people or keywords.marks(text) & keywords.FIRST_PERSON or len(text.split()) < 3:
        return text, text, ()
    mere_words = {name for name in people if name.istitle() and name.isalpha()} - keywords.names(text)
    patterns = {name: re.compile(rf"\b{re.escape(name)}\b(['’]s)?") for name in sorted(people - mere_words)}
    named = {name: pattern for name, pattern in patterns.items() if pattern.search(text)}
    if len(named) != 1:
        return text, text, tuple(named)
    [pattern] = named.values()
    return pattern.sub("", text), pattern.sub(lambda match: "my" if match[1] else "I", text), tuple(named)
