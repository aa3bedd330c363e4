"""Turns the odds of passages into offers of excerpts: a passage alone, or with the rest of its message."""

from typing import NamedTuple

import numpy as np

from rawrag.index.columns import Ints, Mask
from rawrag.index.postings import edges
from rawrag.models.vectors import Floats
from rawrag.recall.corpus import Corpus
from rawrag.text.keywords import QUESTION

REACH = 950  # characters of a message that come back as one excerpt
PART_OF_LONG = 0.3  # a message longer than the reach may be needed in several places
SHORT_REPLY_TERMS = 12


class Offers(NamedTuple):
    """The likeliest first."""

    passages: Ints
    odds: Floats
    whole: Mask  # whether its message comes with it


def offers(corpus: Corpus, numbers: Ints, whole: Floats, alone: Floats) -> Offers:
    """`numbers` are in order, and the odds are theirs."""
    columns = corpus.columns
    starts = (bounds := edges(columns.first[numbers]))[:-1]
    message = np.arange(len(starts)).repeat(bounds[1:] - starts)
    lead = np.lexsort((-(whole + alone), message))[starts]
    of_message = np.add.reduceat(whole, starts)
    is_far = np.abs(columns.start[numbers] - columns.start[numbers[lead]][message]) > REACH / 2
    of_passage = alone + np.where(
        is_far, PART_OF_LONG * whole, np.where(alone > of_message[message], of_message[message], 0)
    )
    # Where a message is needed whole rather than for its best passage, it comes whole at once.
    at_once = alone[lead] <= of_message
    of_message += alone[lead] * at_once
    of_passage[lead[at_once]] = 0
    passages, odds = np.concatenate([numbers[lead], numbers]), np.concatenate([of_message, of_passage])
    order = np.lexsort((-passages, -odds))[: np.count_nonzero(odds)]  # of two equals, the later
    return Offers(passages[order], odds[order], order < len(lead))


def stretches(corpus: Corpus, offered: Offers) -> list[range]:
    """For each, the passages that come: with a whole one, as many of its message as the reach allows."""
    columns, centres = corpus.columns, offered.passages
    messages = columns.message_starts.searchsorted(centres, "right") - 1
    firsts = np.where(offered.whole, columns.first[centres], centres)
    ends = np.where(offered.whole, columns.message_ends[messages], centres + 1)
    found = list(map(range, firsts.tolist(), ends.tolist()))
    for at in np.flatnonzero(columns.stop[ends - 1] - columns.start[firsts] > REACH).tolist():
        found[at] = _within_reach(corpus, centres.item(at), found[at])
    return found


def _within_reach(corpus: Corpus, centre: int, message: range) -> range:
    first, last = centre, centre
    while len(message) > last + 1 - first:
        back = first > message.start and (last + 1 == message.stop or centre - first < last - centre)
        wider = (first - 1, last) if back else (first, last + 1)
        if corpus.columns.stop.item(wider[1]) - corpus.columns.start.item(wider[0]) > REACH:
            break
        first, last = wider
    return range(first, last + 1)


def companion(corpus: Corpus, passages: range, asked_again: bool) -> int | None:
    """A short reply, such as "Yes, that one", comes with what it answers, and a question with such a reply.

    What the query asks again, such as a fault that was reported before, comes with a longer one too.
    """
    columns, first, last = corpus.columns, passages[0], passages[-1]
    if asked_again and _is_reply(corpus, reply := columns.next.item(last), last) and not columns.by_user[reply]:
        return int(reply)
    if columns.terms.item(first) <= SHORT_REPLY_TERMS and _is_reply(corpus, first, columns.previous.item(first)):
        return int(columns.previous.item(first))
    if (
        columns.marks.item(last) & QUESTION
        and columns.terms.item(reply := columns.next.item(last)) <= SHORT_REPLY_TERMS
    ):
        return int(reply) if _is_reply(corpus, reply, last) else None
    return None


def _is_reply(corpus: Corpus, reply: int, prompt: int) -> bool:
    """Whether it is the whole of another speaker's message."""
    columns = corpus.columns
    return bool(
        min(reply, prompt) >= 0
        and columns.stop.item(reply) - columns.start.item(reply) >= len(corpus.record(reply).content)
        and (columns.kind[reply], columns.name[reply]) != (columns.kind[prompt], columns.name[prompt])
        and corpus.allowed[reply]
        and corpus.allowed[prompt]
    )
