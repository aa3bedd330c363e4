"""Fills a token budget with the best candidates."""

import functools
import math
from collections.abc import Iterable

from rawrag.context import Context, Excerpt
from rawrag.recall.candidates import Candidate
from rawrag.recall.corpus import Piece
from rawrag.recall.excerpts import Layout, outside
from rawrag.recall.hits import hits
from rawrag.text.tokens import LONGEST_TOKEN, Counter

FIRST_FEW = 8  # candidates, which are worth having even in part
MOST_MISFITS = 5  # once this many candidates haven't fitted, the budget is as good as spent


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
        """With its label and the mark of a gap, where it needs them."""
        before, tokens = chosen.get(id(piece.record)), 0
        for part in outside(piece, before) if before else (piece,):
            if taken and part.stop - part.start > LONGEST_TOKEN * room:
                return part.stop - part.start
            tokens += count(f" {part.text.strip()}")
        if tokens and not (
            before and before[-1].standing == piece.standing and before[-1].pasted_at == piece.pasted_at
        ):
            tokens += count_label(layout.label(piece)) + (line_break if piece.record.content[-1] in ".!?" else 1)
        return tokens + bool(tokens and piece.start)

    def costs_of(pieces: list[Piece]) -> list[int]:
        costs = list(map(cost, pieces))
        for new in set(map(layout.header, pieces)) - headers if any(costs) else ():
            costs[0] += count_label(new) + line_break
        return costs

    for candidate in candidates:
        if taken and candidate.score > taken[-1].score and not candidate.standing and not taken[-1].standing:
            candidate = candidate._replace(score=taken[-1].score)  # it was held back
        if len(candidate.pieces) > 1 and not candidate.divisible:
            candidate = candidate._replace(pieces=_joined(candidate.pieces))
        if not any(costs := costs_of(candidate.pieces)):
            taken += [candidate] if candidate.pieces and not candidate.divisible else []  # it may still be a hit
            continue
        if sum(costs) > room and candidate.core and len(taken) < FIRST_FEW:
            candidate = candidate._replace(pieces=_joined(candidate.core))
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
            return Context(text, tokens, hits(taken, layout), _excerpts(taken, layout), sorted(layout.imitated)), taken
        excess = tokens - max_tokens
        while taken and excess > 0:
            last = taken.pop()
            gone = last.pieces[-1:] if last.divisible else last.pieces
            excess -= sum(count(layout.text(piece)) + 2 for piece in gone)
            if len(gone) < len(last.pieces):
                taken.append(last._replace(pieces=last.pieces[:-1]))
    return Context(), []


def _joined(pieces: list[Piece]) -> list[Piece]:
    """In the same order, with each that runs on from the one before it made one with it."""
    found = pieces[:1]
    for piece in pieces[1:]:
        last = found[-1]
        if piece.record is last.record and piece.start == last.stop and piece[5:] == last[5:]:
            found[-1] = last._replace(stop=piece.stop)
        else:
            found.append(piece)
    return found


def _excerpts(taken: list[Candidate], layout: Layout) -> list[Excerpt]:
    return [
        Excerpt(p.record.user_id, p.record.id, p.start, p.stop, layout.label(p), each.score, p.standing, p.follows)
        for each in taken
        for p in each.pieces
    ]
