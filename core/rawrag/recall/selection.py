"""Offers messages and single passages in order of likelihood per token, which is how a budget is best filled."""

from collections.abc import Iterator

import numpy as np

from rawrag.index.postings import Ints
from rawrag.models.vectors import Floats
from rawrag.recall.corpus import Mask
from rawrag.recall.matches import Matches, best

REACH = 950  # characters of a message that come back as one excerpt
OVERHEAD = 40  # what a label and a share of a date header take, in characters
PART_OF_LONG = 0.3  # a message longer than the reach may be needed in several places
SHORT_REPLY_TERMS = 12
_FIRST_BLOCK = 192


def offers(matches: Matches, whole: Floats, alone: Floats, left: Mask) -> Iterator[tuple[int, int, int]]:
    """The first, best and last passage of each offer. Passages may be struck from `left` along the way."""
    columns, starts = matches.columns, matches.message_starts
    size = columns.stop - columns.start
    message_size = np.add.reduceat(size, starts[:-1])
    alone = alone + PART_OF_LONG * whole * (message_size > REACH)[matches.message]
    worth: Floats = np.concatenate(
        [np.add.reduceat(whole, starts[:-1]) / (np.minimum(message_size, REACH) + OVERHEAD), alone / (size + OVERHEAD)]
    )
    owner = np.concatenate([starts[:-1], np.arange(len(size))])
    worth *= 1 + np.linspace(0, 1e-4, len(worth))  # of two equals, the later
    block = _FIRST_BLOCK
    while (numbers := _next(worth, block)).size:
        for number in numbers.tolist():
            if (passage := number - len(message_size)) >= 0:
                yield passage, passage, passage
            else:
                first, stop = int(starts[number]), int(starts[number + 1])
                yield _stretch(whole, size, first, stop, message_size[number] <= REACH)
        worth[numbers] = 0
        worth *= left[owner]
        block *= 2


def companions(matches: Matches) -> tuple[Ints, Ints]:
    """A short reply, such as "Yes, that one", and the words that it answers come together.

    For each passage: the one that must come before it, and the one that must come after it, or -1.
    """
    corpus, columns = matches.corpus, matches.columns
    replies = matches.message_starts[:-1][matches.message_terms <= SHORT_REPLY_TERMS]
    prompts = columns.previous[replies]
    two_speakers = (columns.kind[replies] != columns.kind[prompts]) | (columns.name[replies] != columns.name[prompts])
    paired = (prompts >= 0) & two_speakers & corpus.allowed[replies] & corpus.allowed[prompts]
    before, after = np.full((2, corpus.size), -1)
    before[replies[paired]] = prompts[paired]
    paired &= matches.asks[prompts]
    after[prompts[paired]] = replies[paired]
    return before, after


def _next(worth: Floats, count: int) -> Ints:
    numbers = best(worth, count)
    numbers = numbers[np.argsort(-worth[numbers])]
    return numbers[worth[numbers] > 0]


def _stretch(likelihood: Floats, size: Ints, start: int, stop: int, fits: bool) -> tuple[int, int, int]:
    """The whole message, or as much of it as the reach allows, grown from its best passage."""
    first = centre = last = start + int(likelihood[start:stop].argmax())
    if fits:
        return start, centre, stop - 1
    room = REACH - size[centre]
    while first > start or last < stop - 1:
        back = last == stop - 1 or (first > start and likelihood[first - 1] > likelihood[last + 1])
        added = first - 1 if back else last + 1
        if room < size[added] / 2:
            break
        first, last, room = min(first, added), max(last, added), room - size[added]
    return first, centre, last
