"""What is asked, and what its wording tells about the answer."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from rawrag.models.vectors import Floats
from rawrag.recall.corpus import Corpus
from rawrag.recall.kinds import kind_of_query
from rawrag.text import keywords
from rawrag.text.dates import Period, named_periods
from rawrag.text.gist import gist

_OF_THE_PAST = re.compile(
    r"\b(?:last|past|previous|ago|back|yesterday|earlier|since|so far|from this|summar\w+|recap|did|was|were|had"
    r"|said|told|went|(?:i|we|you)(?:['’]ve| have| \w+[^e\W]ed)|happened)\b",
    re.IGNORECASE,
)
_EARLIEST = re.compile(r"\b(?:first time|earliest|originally|at first|(?:i|we|you) first|very first)\b", re.IGNORECASE)
_LATEST = re.compile(
    r"\b(?:last time|latest|most recent(?:ly)?|(?:i|we|you) last|current(?:ly)?|these days)\b", re.IGNORECASE
)
_WHEN = re.compile(
    r"^\W*(?:when|quando|cu[aá]ndo|quand|wann)\b|\b(?:how long|wh(?:at|ich) (?:year|month|day|date))\b", re.IGNORECASE
)
_HOW_MANY = re.compile(r"\b(?:how (?:many|much|long|old)|quant[oa]s|cu[aá]nt[oa]s|combien|wie viele?)\b", re.IGNORECASE)
_PLEASANT_WORDS = """
    a again ah all alright amazing and are awesome brilliant bye cheers cool day evening excellent fine for good
    goodbye got great ha haha have hello helpful helps hey hi hmm how is it k later lol lot lovely makes many
    morning much nice night no nope now oh ok okay perfect please really right s see sense so sounds sure thank
    thanks that the there this thx too ty understood very was welcome wow yeah yep yes you obrigado obrigada
    valeu ola oi tchau gracias hola adios muchas muito merci beaucoup bonjour salut danke hallo grazie ciao
    help your appreciate appreciated bom boa dia tarde noite tudo bem buenos buenas dias
    спасибо привет 谢谢 你好 好的 ありがとう ありがとうございます"""
_PLEASANTRIES = frozenset(_PLEASANT_WORDS.split())


@dataclass(frozen=True)
class Query:
    text: str = field(repr=False)
    vector: Floats | None = field(repr=False)
    now: datetime
    people: tuple[str, ...] = ()  # the speakers that it asks about. If there is one, `text` no longer names them.
    embedder_name: str = ""  # of the model that made the vector

    @property
    def speaker(self) -> str | None:
        return self.people[0] if len(self.people) == 1 else None

    @cached_property
    def kind(self) -> str:
        return kind_of_query(gist(self.text), about_someone=bool(self.people))

    @property
    def is_small_talk(self) -> bool:
        pleasant = len(self.text) < 80 and _PLEASANTRIES.issuperset(re.findall(r"\w+", keywords.fold(self.text)))
        return pleasant and not _HOW_MANY.search(self.text)

    @property
    def direction(self) -> int:
        """-1 if it wants the earliest of several, 1 if the latest, else 0."""
        return bool(_LATEST.search(gist(self.text))) - bool(_EARLIEST.search(gist(self.text)))

    @property
    def periods(self) -> list[Period]:
        """When what it needs was said. In "Book a flight this week", that isn't this week."""
        text = gist(self.text)
        found = named_periods(text, self.now)
        if found and self.kind in ("task", "request") and not _OF_THE_PAST.search(text):
            return named_periods(text, self.now, planning=True)
        return found

    @property
    def expected_marks(self) -> int:
        """What an answer would hold: a time, or a number."""
        text = gist(self.text)
        return keywords.TIME_WORD * bool(_WHEN.search(text)) | keywords.NUMBER * bool(_HOW_MANY.search(text))


def parse_query(
    text: str, now: datetime, corpus: Corpus, embed: Callable[[str], Floats | None], embedder_name: str
) -> Query:
    """People say "I" of themselves, so a query about one speaker is put in their words."""
    people = {name for part in corpus.parts for name in list(part.source.people) if name in text}
    named = {
        name: pattern for name in people if (pattern := re.compile(rf"\b{re.escape(name)}\b(['’]s)?")).search(text)
    }
    if named and (keywords.marks(text) & keywords.FIRST_PERSON or len(text.split()) < 3):
        named = {}
    if len(named) != 1:
        return Query(text, embed(text), now, tuple(named), embedder_name)
    [(name, pattern)] = named.items()
    in_their_words = pattern.sub(lambda match: "my" if match[1] else "I", text)
    return Query(pattern.sub("", text), embed(in_their_words), now, (name,), embedder_name)
