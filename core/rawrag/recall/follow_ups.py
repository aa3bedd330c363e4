"""Gives a turn such as "yes, do that" the turns that it leans on."""

import re
from collections.abc import Sequence

from rawrag.messages import Message, kind_of
from rawrag.text.gist import gist

EARLIER_CHARACTERS = 240

_POINTING = re.compile(
    "yes|yeah|yep|no|nope|ok|okay|sure|it|its|that|this|these|those|them|they|he|she|him|her|there|one|ones|same|"
    "again|instead|too|also|else|other|first|second|third|last|latter|former|and|about|ahead|"
    "sí|sim|oui|ja|da|sì|isso|eso|esto|ça|cela|das"
)
_EMPTY = re.compile(
    "a|an|the|i|me|my|we|us|our|you|your|is|are|was|were|be|do|does|did|can|could|would|will|should|please|thanks|"
    "thank|to|of|for|in|on|at|with|by|or|but|so|then|now|just|not|what|why|how|when|where|which|who|go|let|s|t|"
    "more|tell|good|great|fine|sounds"
)
_WORD = re.compile(r"[\u2e80-\u9fff]{1,2}|\w+")  # in scripts without spaces, two characters make about a word


def stands_alone(question: str) -> bool:
    """False for such as "yes, do that" and "and on Friday?"."""
    words = _WORD.findall(question[:400].lower())
    pointing = sum(bool(_POINTING.fullmatch(word)) for word in words)
    own = sum(not _EMPTY.fullmatch(word) for word in words) - pointing
    return own > 2 or (own > 0 and len(words) > 1 and not pointing)


def with_earlier(query: str, earlier: Sequence[Message]) -> str:
    """The query, after as many of the last few turns as it takes to reach one that stands alone."""
    parts, earliest = [query], query
    for message in reversed([each for each in earlier if kind_of(each.role) != "tool" and each.content][-6:]):
        if stands_alone(earliest):
            break
        parts.insert(0, gist(message.content, EARLIER_CHARACTERS))
        earliest = message.content if kind_of(message.role) == "user" else earliest
    return "\n".join(parts)
