"""Finds the tickets that a later one says again in other words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from rawrag.consolidator import wording
from rawrag.consolidator.exchanges import Exchange
from rawrag.consolidator.history import History


def reworded(newest_first: Sequence[Exchange], history: History) -> Iterator[tuple[Exchange, Exchange]]:
    """Pairs a ticket with the nearest later one of the same facts, unless it has a word that no kept ticket has."""
    keepers: dict[wording.Facts, list[Exchange]] = defaultdict(list)
    kept_words: set[int] = set()
    for ticket in newest_first:
        said = wording.telling(ticket.asked + ticket.answered)
        peers = keepers[wording.facts(ticket.asked, history.names)]
        if peers and said <= kept_words:
            rows = [peer.row for peer in peers]
            cosines = np.add(*(side[rows] @ side[ticket.row] for side in (history.asked, history.answered)))
            yield ticket, peers[int(cosines.argmax())]
        else:
            peers.append(ticket)
            kept_words |= said
