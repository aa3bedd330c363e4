"""Turns text into terms for keyword search, in any script."""

import functools
import re
import string
import struct
import threading
import unicodedata
import zlib

import numpy as np
import regex
import Stemmer
from numpy.typing import NDArray

TERM = np.dtype("<u4")
PREFIX_LETTERS = 5
LONGEST_CACHED, MOST_CACHED = 24, 1 << 16  # characters of a word, and words

# Marks travel among a passage's terms, and say what sort of thing it holds. Each is a bit; nobody searches for them.
QUESTION, NUMBER, FIRST_PERSON, TIME_WORD = 1, 2, 4, 8
FIRST_HASH = 16

# Only words that mean nothing else in another common language: "i" and "im" are left out for that.
_OF_ONESELF = "my me we our i'm i've i'd i'll eu meu minha yo mi je mon j'ai ich mein meine mio mia ik mijn я мой моя"
_OF_TIME = "yesterday today tonight tomorrow ago last next recently since week weekend month year ontem hoje ayer hoy"
_MARKED = dict.fromkeys(_OF_ONESELF.split(), FIRST_PERSON) | dict.fromkeys(_OF_TIME.split(), TIME_WORD)

# A question says "buy" where its answer says "bought", and a stemmer can't join those.
_WORD_FORMS = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
    child children, choose chose chosen, come came, draw drew drawn, drink drank, drive drove driven,
    eat ate eaten, feel felt, find found, fly flew flown, forget forgot forgotten, get got gotten,
    give gave given, go went gone goes, grow grew grown, hear heard, hold held, keep kept, know knew known,
    lead led, leave left, lose lost, make made, meet met, pay paid, ride rode ridden, run ran, say said,
    see saw seen, sell sold, send sent, sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent,
    steal stole stolen, swim swam, take took taken, teach taught, tell told, think thought, throw threw thrown,
    wake woke, wear wore worn, win won, write wrote written"""
_IRREGULAR = {form: forms[0] for forms in map(str.split, _WORD_FORMS.split(",")) for form in forms[1:]}
# Rare in what people tell, so they would weigh much; but they only say that the query is a question.
_ASKING = """
    what when where which who whom whose why how did does has have had was were is are do many much would could
    qual quais quando onde quem como quanto quantos quanta quantas"""
# A long history shows by its counts that these say nothing. In a short one they look as rare as any word.
_FILLING = """
    a about an and any anything as at be been but by can for from i if in into it its me my of on or our please should
    so some that the their them there these they this to us we will with you your ao aos com da das de dos e
    ela ele em eu meu meus minha minhas na nas o os para por que se um uma el la las los mi un una y le les et je
    mon der ein ich und"""

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_RUNS = regex.compile(rf"([{_UNSPACED}]+)|([[\p{{L}}\p{{N}}\p{{M}}\p{{So}}]--[{_UNSPACED}]]+)", regex.V1)
_UNSPACED_LETTER = regex.compile(f"[{_UNSPACED}]")  # in these scripts, what split() takes for a word is a sentence
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\ufe0f]")  # and Hebrew's and Arabic's optional vowels
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_IDENTIFIER = re.compile(r"\w+(?:[-./@:]\w+)+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_CAPITALISED = re.compile(r"(?P<opens>(?:^|[.!?:\n])\W{0,4})?\b(?P<word>[^\W\d_a-z][^\W\d_]++)(?= (?P<next>\w+)|)")
_PRONOUNS_AND_ARTICLES = "a an the i you he she it we they my your his her its our their this that these those there"
_STRETCH = re.compile(".{1,256}", re.DOTALL)  # sorting a run of combining marks takes quadratic time
_known: dict[int, bytes] = {}  # by the word's hash, so that it holds no text that may be erased
_local = threading.local()  # a stemmer isn't safe to share between threads


def fold(text: str) -> str:
    """Lower case, without accents."""
    if text.isascii():
        return text.lower()
    parts = (_ACCENTS.sub("", unicodedata.normalize("NFKD", part).casefold()) for part in _STRETCH.findall(text))
    return "".join(unicodedata.normalize("NFC", part) for part in parts).translate(_STROKED)


def terms(text: str) -> bytes:
    """The hashes of the text's terms, repeats included, packed as the store keeps them."""
    known = _known.get
    return b"".join([known(hash(word)) or _learned(word) for word in text.split()])


def respellings(word: str) -> NDArray[np.uint32]:
    """The terms of what may have been meant, if two letters were swapped or one was added, dropped or wrong."""
    word, letters = word.lower(), ["", *string.ascii_lowercase]
    cuts = [(word[:at], word[at:]) for at in range(1, len(word))]
    meant = {head + tail[1:2] + tail[0] + tail[2:] for head, tail in cuts}
    meant |= {head + letter + rest for head, tail in cuts for letter in letters for rest in (tail, tail[1:])}
    return np.unique(np.array(list(map(stem_term, meant)), TERM))


def stem_term(word: str) -> int:
    return _hashed(_stem(word))


def names(text: str, opening: bool = True) -> set[str]:
    """Its capitalised words. One that opens a sentence may be a name too, unless it goes on as "Will the shop" does."""

    def is_name(found: re.Match[str]) -> bool:
        return found["opens"] is None or (
            opening and (found["next"] or "").lower() not in _PRONOUNS_AND_ARTICLES.split()
        )

    return {found["word"] for found in _CAPITALISED.finditer(text) if found["word"][0].isupper() and is_name(found)}


def search_terms(text: str, short_history: bool = False) -> NDArray[np.uint32]:
    """The distinct terms to look for: without marks, and without question words unless there is nothing else."""
    found = {term for term in unpack(terms(text)).tolist() if term >= FIRST_HASH}
    empty = _terms_of(f"{_ASKING} {_FILLING}" if short_history else _ASKING)
    return np.array(sorted(found - empty or found), TERM)


def says_nothing(text: str) -> bool:
    """Whether it has only such words as every question has."""
    return set(search_terms(text).tolist()) <= _terms_of(f"{_ASKING} {_FILLING}")


def marks(text: str) -> int:
    found = unpack(terms(text))
    return int(np.bitwise_or.reduce(found[found < FIRST_HASH]))


def unpack(packed: bytes) -> NDArray[np.uint32]:
    return np.frombuffer(packed, TERM)


@functools.cache
def _terms_of(words: str) -> frozenset[int]:
    return frozenset(unpack(terms(words)).tolist())


def _learned(word: str) -> bytes:
    found = _word_terms(word)
    if len(word) <= LONGEST_CACHED and (word.isascii() or not _UNSPACED_LETTER.search(word)):
        if len(_known) >= MOST_CACHED:
            _known.clear()
        _known[hash(word)] = found
    return found


def _word_terms(word: str) -> bytes:
    parts = _HUMP.split(word)  # of loadWarehouseManifest
    runs = _RUNS.findall(fold(" ".join(parts))) if len(parts) > 1 else []
    found = [form for _, spaced in runs if spaced for form in _forms(spaced)]
    capital_i, word = word == "I", fold(word)
    for unspaced, spaced in [("", word)] if word.isascii() and word.isalpha() else _RUNS.findall(word):
        if unspaced:  # without a dictionary, characters and their pairs stand in for words
            found += [*unspaced, *(unspaced[at : at + 2] for at in range(len(unspaced) - 1))]
        else:
            found += _forms(spaced)
    if not word.isalpha() and len(word) <= 100:
        found += _IDENTIFIER.findall(word)  # so that pve-01 ranks above a text with pve-02 and db-01
    hashes = list(map(_hashed, found))
    if mark := FIRST_PERSON if capital_i else _mark(word):
        hashes.append(mark)
    return struct.pack(f"<{len(hashes)}I", *hashes)


def _mark(word: str) -> int:
    mark = _MARKED.get(word.strip('.,;:!?()"').replace("’", "'")) or FIRST_PERSON * word.startswith(("我", "私"))
    return (
        mark
        if word.isalpha()
        else mark | QUESTION * ("?" in word or "؟" in word) | NUMBER * any(map(str.isdigit, word))
    )


def _forms(word: str) -> list[str]:
    """The English stem, and the first letters, which do a stemmer's work in most other languages."""
    word = _IRREGULAR.get(word, word)
    stem = _stem(word)
    return [stem, f"{word[:PREFIX_LETTERS]}*"] if len(word) >= PREFIX_LETTERS and word.isalpha() else [stem]


def _stem(word: str) -> str:
    if not hasattr(_local, "stem"):
        _local.stem = Stemmer.Stemmer("english", 0).stemWord
    stem: str = _local.stem(word)
    return stem


def _hashed(term: str) -> int:
    return zlib.crc32(term.encode()) | FIRST_HASH
