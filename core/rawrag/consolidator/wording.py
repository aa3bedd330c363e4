"""What a text says, as far as words tell it: its numbers, names and negations, and the words that carry meaning.

Nothing here is cached: a cache of words would keep them after their message is erased.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import regex

from rawrag.text import keywords

NOT = "¬"

_TOKEN = regex.compile(
    r"(?:(?<![\w.])[-−+.])?\d+(?:[.,:/]\d+)*|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
    r"|[\p{L}\p{M}]+(?:['’]\p{L}+)?|[\p{S}%]"
)
_LABEL_A = re.compile(r"(?<=[a-z] )A\b")  # as in "plan A", which is no article
_SPACED = re.compile(r"\S+|\n[ \t]+")  # indentation counts, as in code
_FINAL_STOP = re.compile(r"(?<![.。])[.。]\Z")
_MID_SENTENCE = regex.compile(r"(?<=[\p{L}\p{N},] )\p{L}{2,}")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_NEGATIONS = _set(
    "no not never none nobody nothing neither nor without cannot cant dont doesnt didnt wont isnt unable "
    "nicht kein keine nie ohne pas jamais sans non nao nunca sem sin niet geen не нет 不 没 無 无 未"
)
_NUMBER_WORDS = _set("two three four five six seven eight nine ten twelve twenty hundred thousand half twice")
_AUXILIARIES = {"can't": "can", "cannot": "can", "won't": "will"}
_CONTRACTIONS = {"m": "am", "re": "are", "ve": "have", "ll": "will"}
_FILLER = _set("a an the please hi hello hey thanks")
_FUNCTION_WORDS = _FILLER | _set(
    "i me my we us our you your it its this that these those they them their he she his her is are am was were be been "
    "being has have had do does did will would can could should may might to of in at by for with from as and or but "
    "so then if when what how why which there here just also still again now very really any some s d thank ok okay "
    "yes sure great good fine done go ahead worked works help get got"
)
_RELATIVE_DAYS = _set("today tonight yesterday tomorrow morning afternoon evening ago")
_POINTERS = _set("this next last coming on")
_PERIODS = _set("night week weekend month year monday tuesday wednesday thursday friday saturday sunday")


class Facts(NamedTuple):
    """What two texts must agree on to be repeats."""

    numbers: tuple[str, ...]
    names: frozenset[str]
    negations: int


def words(text: str) -> tuple[str, ...]:
    """In order, without case, punctuation, articles and greetings, and with one sign for every negation."""
    return tuple([word for token in _TOKEN.findall(_LABEL_A.sub("Ａ", text)) for word in _plain(token)])


def spelling(text: str) -> tuple[str, ...]:
    """All that is written, signs and small words too, but for spacing, contractions, the first capital and a last stop.

    Any of the rest can turn the meaning: "O-" and "O", "may have" and "have", "Turkey" and "turkey".
    """
    written = _SPACED.findall(_FINAL_STOP.sub("", text.strip().replace("’", "'")))
    if written and len(first := written[0]) > 1 and first.isalpha() and first.istitle():
        written[0] = first.lower()
    return tuple([part for word in written for part in _written_out(word)])


def _written_out(word: str) -> list[str]:
    if (lower := word.lower()) in _AUXILIARIES or lower.endswith("n't"):
        return [_AUXILIARIES.get(lower, lower[:-3]), "not"]
    first, _, short = word.partition("'")
    return [first, _CONTRACTIONS[short]] if short in _CONTRACTIONS else [word]


def facts(said: Iterable[str], names: frozenset[str]) -> Facts:
    said = tuple(said)
    return Facts(tuple(filter(is_number, said)), names.intersection(said), said.count(NOT))


def telling(said: Iterable[str]) -> frozenset[int]:
    """The stems of the words that aren't mere grammar."""
    return frozenset([stem(word) for word in said if word not in _FUNCTION_WORDS])


def telling_words(said: Iterable[str]) -> list[str]:
    return [word for word in said if word not in _FUNCTION_WORDS and word != NOT]


def lacking(said: Iterable[str], other: Iterable[str]) -> list[str]:
    """The words of which the other text has no form."""
    stems = set(map(stem, other))
    return [word for word in said if stem(word) not in stems]


def names_in(texts: Iterable[str]) -> frozenset[str]:
    """The words that these texts mostly capitalise in the middle of a sentence."""
    votes: Counter[str] = Counter()
    for word, count in Counter(word for text in texts for word in _MID_SENTENCE.findall(text)).items():
        votes[word.casefold()] += -count if word.islower() else count
    return frozenset(word for word, vote in votes.items() if vote > 0) - _FUNCTION_WORDS


def is_number(word: str) -> bool:
    return word[-1].isdigit() or word in _NUMBER_WORDS


def depends_on_its_day(said: Sequence[str]) -> bool:
    """Said on another day, "tomorrow" or "next Thursday" names another date."""
    return not _RELATIVE_DAYS.isdisjoint(said) or any(a in _POINTERS and b in _PERIODS for a, b in pairwise(said))


def _plain(token: str) -> tuple[str, ...]:
    word = token.casefold().replace("’", "'")
    if word.isascii() and word.isalnum() and word not in _NEGATIONS:  # as most are
        return () if word in _FILLER else (word,)
    if word in _AUXILIARIES or word.endswith("n't"):
        return _AUXILIARIES.get(word, word[:-3]), NOT
    if keywords.fold(word) in _NEGATIONS:
        return (NOT,)
    parts = (_CONTRACTIONS.get(part, part) if at else part for at, part in enumerate(word.split("'")))
    return tuple(part for part in parts if part not in _FILLER)


def stem(word: str) -> int:
    term = keywords.terms(word)[: keywords.TERM.itemsize] if word.isalpha() else word.encode(errors="replace")
    return int.from_bytes(term)
