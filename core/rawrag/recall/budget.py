"""Fills a token budget with the best candidates."""

import functools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rawrag.context import Context, Excerpt, Hit
from rawrag.recall.corpus import Piece
from rawrag.recall.excerpts import Layout, merged
from rawrag.text.tokens import LONGEST_TOKEN, Counter

FIRST_FEW = 8  # candidates, which are worth having even in part
MOST_MISFITS = 8  # once this many candidates haven't fitted, the budget is as good as spent


class Candidate(NamedTuple):
    """Pieces of history that are offered together."""

    pieces: list[Piece]
    score: float
    passage: int = -1  # its number in the corpus, if it has one
    signals: dict[str, float] | None = None
    divisible: bool = False  # whether some of its pieces may go in without the rest
    core: Piece | None = None  # the part that matters most, for when the whole doesn't fit


_Offer = tuple[Piece, int, Candidate]  # a piece, its position in its candidate, and that candidate


def pack(candidates: Iterable[Candidate], layout: Layout, count: Counter, max_tokens: int | None) -> list[Candidate]:
    """The candidates that should fit, in the order given, by the sum of their parts."""
    room = (max_tokens or math.inf) - count(layout.block([]))
    taken: list[Candidate] = []
    headers: set[str] = set()
    chosen: dict[int, list[Piece]] = {}  # by record
    count_label = functools.cache(count)
    line_break = count("a.\na") - count("a.") - count("a")  # free after a full stop, to some counters
    misfits = 0.0

    def cost(piece: Piece) -> int:
        before = chosen.get(id(piece.record))
        parts = list(_outside(piece, before)) if before else [piece]
        if taken and (characters := sum([part.stop - part.start for part in parts])) > LONGEST_TOKEN * room:
            return characters
        tokens = sum([count(f" {part.text.strip()}") for part in parts])
        if parts and not before:
            tokens += count_label(layout.label(piece)) + (line_break if piece.record.content[-1] in ".!?" else 1)
        return tokens + bool(parts and piece.start)  # the mark of a gap

    def costs_of(pieces: list[Piece]) -> list[int]:
        costs = [cost(piece) for piece in pieces]
        if any(costs):
            costs[0] += sum([count_label(new) + line_break for new in set(map(layout.header, pieces)) - headers])
        return costs

    for candidate in candidates:
        if not any(costs := costs_of(candidate.pieces)):
            continue
        if sum(costs) > room and candidate.core and len(taken) < FIRST_FEW:
            candidate = candidate._replace(pieces=[candidate.core])
            costs = costs_of(candidate.pieces)
        if sum(costs) > room:
            misfits += 1 if taken else 0.1  # a small budget may have to look further for its first fit
            while costs and sum(costs) > room:
                del costs[-1 if candidate.divisible else 0 :]
            candidate = candidate._replace(pieces=candidate.pieces[: len(costs)])
        if costs:
            taken.append(candidate)
            room -= sum(costs)
            for piece in candidate.pieces:
                chosen.setdefault(id(piece.record), []).append(piece)
                headers.add(layout.header(piece))
        if misfits >= (1 if candidate.divisible else MOST_MISFITS) or room < 8:
            break
    return taken


def fill(
    candidates: Iterable[Candidate], layout: Layout, count: Counter, max_tokens: int | None
) -> tuple[Context, list[Candidate]]:
    """The context, and the candidates in it. Counted once more as a whole, so it is never over the budget."""
    taken = pack(candidates, layout, count, max_tokens)
    while taken:
        text = layout.block([piece for candidate in taken for piece in candidate.pieces])
        tokens = count(text)
        if not max_tokens or tokens <= max_tokens:
            return Context(text, tokens, _hits(taken, layout), _excerpts(taken, layout), sorted(layout.imitated)), taken
        excess = tokens - max_tokens
        while taken and excess > 0:
            last = taken.pop()
            gone = last.pieces[-1:] if last.divisible else last.pieces
            excess -= sum(count(layout.text(piece)) + 2 for piece in gone)
            if len(gone) < len(last.pieces):
                taken.append(last._replace(pieces=last.pieces[:-1]))
    return Context(), []


def _outside(piece: Piece, chosen: list[Piece]) -> Iterator[Piece]:
    """The parts of the piece that the chosen ones don't hold."""
    start = piece.start
    for other in sorted(chosen, key=lambda other: other.start):
        if start < min(other.start, piece.stop):
            yield piece._replace(start=start, stop=min(other.start, piece.stop))
        start = max(start, other.stop)
    if start < piece.stop:
        yield piece if start == piece.start else piece._replace(start=start)


def _excerpts(taken: list[Candidate], layout: Layout) -> list[Excerpt]:
    return [
        Excerpt(p.record.user_id, p.record.id, p.start, p.stop, layout.label(p), each.score, p.standing, p.follows)
        for each in taken
        for p in each.pieces
    ]


def _hits(taken: list[Candidate], layout: Layout) -> list[Hit]:
    """Best first: one for each window, and one for each unbroken stretch of a message."""
    hits = [_hit(candidate.pieces, candidate, layout) for candidate in taken if candidate.divisible]
    offers: dict[int, list[_Offer]] = {}
    for candidate in taken:
        for rank, piece in enumerate(() if candidate.divisible else candidate.pieces):
            offers.setdefault(id(piece.record), []).append((piece, rank, candidate))
    ranks = [0] * len(hits)
    for of_message in offers.values():
        for stretch, rank, candidate in of_message if len(of_message) == 1 else _joined(of_message):
            hits.append(_hit([stretch], candidate, layout))
            ranks.append(rank)
    return [hits[at] for at in sorted(range(len(hits)), key=lambda at: (-hits[at].score, ranks[at]))]


def _joined(offers: list[_Offer]) -> Iterator[_Offer]:
    """One message's stretches, each with the best candidate that brought a part of it."""
    for stretch in merged([piece for piece, _, _ in offers]):
        inside = (offer for offer in offers if stretch.start <= offer[0].start < stretch.stop)
        yield stretch, *max(inside, key=lambda offer: (offer[2].score, -offer[1]))[1:]


def _hit(pieces: list[Piece], candidate: Candidate, layout: Layout) -> Hit:
    texts = [
        f"{layout.label(piece)} {layout.said(piece)}" if len(pieces) > 1 else layout.said(piece) for piece in pieces
    ]
    return Hit(
        text="\n".join(texts),
        score=candidate.score,
        message_ids=[piece.record.id for piece in pieces],
        signals=candidate.signals or {},
        spans=[(piece.start, piece.stop) for piece in pieces],
        **pieces[0].record.details(),
    )
