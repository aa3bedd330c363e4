"""Finds the passages of one question and its answer."""

from rawrag.index.columns import KINDS, Mask
from rawrag.recall.corpus import Corpus

REACH = 4  # passages on each side of a match
_USER = KINDS.index("user")


def exchange(corpus: Corpus, number: int, among: Mask) -> list[int]:
    """The passage, and then the nearest of those in the same question and answer."""
    columns, numbers = corpus.columns, [number]

    def begins_exchange(at: int) -> bool:
        return bool(columns.kind[at] == _USER and not columns.start[at])

    at = number
    while len(numbers) <= REACH and (at := int(corpus.columns.next[at])) >= 0 and among[at] and not begins_exchange(at):
        if _USER not in columns.kind[[at, number]] and columns.message[at] != columns.message[number]:
            break  # the next of an agent's notes
        numbers.append(at)
    at, most = number, len(numbers) + REACH
    while len(numbers) < most and not begins_exchange(at) and (at := int(columns.previous[at])) >= 0 and among[at]:
        if columns.kind[at] != _USER and columns.message[at] != columns.message[number]:
            break
        numbers.append(at)
    return numbers
