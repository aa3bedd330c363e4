"""What is asked: its words and vector, what kind of turn it is, and whom and when it is about."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rawrag.messages import Message, encodable, kind_of
from rawrag.models.tagger import KINDS
from rawrag.models.vectors import Floats, unit
from rawrag.recall.corpus import Corpus
from rawrag.text import dates, keywords
from rawrag.text.gist import MOST_CHARACTERS, gist
from rawrag.write.indexer import Indexer

SEARCHED_CHARACTERS, REQUEST_CHARACTERS = 20_000, 200
EARLIER_TURNS, EARLIER_CHARACTERS = 6, 240
TYPED_CHARACTERS = 80  # a longer query has enough other words to go by, if one is misspelt
LEANS = 0.3  # from this probability on, a turn is read with those before it

_LONG_WORD = re.compile(r"\b[a-z]{6,16}\b")  # a shorter one is a slip away from too many others
_WHEN = re.compile(
    r"^\W*(?:when|quando|cu[aá]ndo|quand|wann)\b|\b(?:how long|wh(?:at|ich) (?:year|month|day|date))\b", re.IGNORECASE
)
_HOW_MANY = re.compile(r"\b(?:how (?:many|much|long|old)|quant[oa]s|cu[aá]nt[oa]s|combien|wie viele?)\b", re.IGNORECASE)

Embed = Callable[[str], Floats | None]


@dataclass(frozen=True)
class Query:
    text: str = field(repr=False)
    vector: Floats | None = field(repr=False)
    now: datetime
    kinds: dict[str, float] = field(default_factory=dict)  # the probability of each of the tagger's KINDS
    needs: Floats | None = field(default=None, repr=False)  # a vector like those of the facts that it rests on
    people: tuple[str, ...] = ()  # the speakers that it asks about. If there is one, `text` no longer names them.
    leans: float = 0  # on earlier turns, which `text` then holds
    rare_words: tuple[str, ...] = field(default=(), repr=False)  # that may be misspelt
    is_topic: bool = False  # one or two bare words, and no gibberish

    @property
    def is_particular(self) -> bool:
        """It is short, and has a rare word or a number."""
        return bool(self.rare_words) or (len(self.text) <= TYPED_CHARACTERS and any(map(str.isdigit, self.text)))

    @property
    def speaker(self) -> str | None:
        return self.people[0] if len(self.people) == 1 else None

    @cached_property
    def said_in(self) -> list[dates.Period]:
        """When what it needs was said. In "Book a flight this week", that isn't this week."""
        return dates.named_periods(gist(self.text), self.now, planning=self.kinds["task"] > 0.8)

    @cached_property
    def about(self) -> list[dates.Period]:
        """The days that it is about, whenever they were spoken of."""
        return dates.mentioned_periods(gist(self.text), self.now)

    @cached_property
    def is_of_a_time_alone(self) -> bool:
        """As "What do I have tomorrow?" is."""
        return bool(self.about) and keywords.says_nothing(dates.TIME_WORDS.sub("", self.text))

    @property
    def searched(self) -> str:
        """Its "tomorrow" is another day than that of a message with the same word."""
        if self.is_of_a_time_alone:
            return ""
        return dates.RELATIVE_DAY.sub("", self.text) if self.about else self.text

    @property
    def expected_marks(self) -> int:
        """What an answer would hold: a time, or a number."""
        text = gist(self.text)
        return keywords.TIME_WORD * bool(_WHEN.search(text)) | keywords.NUMBER * bool(_HOW_MANY.search(text))


class _Turn(NamedTuple):
    vector: Floats | None
    kinds: Floats
    leans: float


def parse_query(
    text: str, earlier: Sequence[Message], now: datetime, corpus: Corpus, indexer: Indexer, embed: Embed
) -> Query:
    text, in_their_words, people = _about_people(encodable(gist(text, SEARCHED_CHARACTERS)), corpus)
    turn = _read(in_their_words, indexer, embed)
    vector, kinds, leans = turn.vector, turn.kinds, 0.0
    if turn.leans >= LEANS and (before := _leaned_on(earlier, indexer)):
        text, leans = f"{before}\n{text}", turn.leans
        joined = _read(f"{before}\n{in_their_words}", indexer, embed)
        kinds = leans * joined.kinds + (1 - leans) * kinds
        both = [weight * each for weight, each in ((leans, joined.vector), (1.2 - leans, vector)) if each is not None]
        vector = unit(np.sum([both], axis=1))[0] if both else None
    needs = indexer.adapter.needs(vector) if indexer.adapter and vector is not None else vector
    words = _LONG_WORD.findall(text.lower()) if len(text) <= TYPED_CHARACTERS else []
    rare = tuple(word for word in words if not indexer.tagger.knows(word))
    few = text.lower().rstrip("?").split(None, 2)
    is_topic = len(few) <= 2 and all(word.isalpha() and indexer.tagger.knows(word) for word in few)
    by_kind = dict(zip(KINDS, kinds.tolist(), strict=True))
    return Query(text, vector, now, by_kind, needs, people, leans, rare, is_topic)


def _read(text: str, indexer: Indexer, embed: Embed) -> _Turn:
    reading, vector = indexer.tagger.read(gist(text)), embed(gist(text))
    logits = reading.turn
    if (adapter := indexer.adapter) and vector is not None:
        logits = adapter.turn_with(logits, vector, reading.english)
    if len(text) > MOST_CHARACTERS:  # the request is at one end, and what is pasted would drown it
        ends = (text[:REQUEST_CHARACTERS].partition("\n")[0], text[-REQUEST_CHARACTERS:].rpartition("\n")[2])
        logits = min([logits, *(indexer.tagger.read(end).turn for end in ends)], key=lambda each: _kinds(each)[0])
    return _Turn(vector, _kinds(logits), float(1 / (1 + np.exp(-logits[-1]))))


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
