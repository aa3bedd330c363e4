"""Lists what a context holds, the likeliest first."""

from collections.abc import Sequence

from rawrag.context import Hit
from rawrag.recall.candidates import Candidate
from rawrag.recall.corpus import Piece
from rawrag.recall.excerpts import Layout


def hits(taken: Sequence[Candidate], layout: Layout) -> list[Hit]:
    """One for each window, each unbroken stretch of a message, and each correction with what it corrects."""
    groups: list[tuple[Candidate, list[Piece]]] = []
    shown: dict[int, list[tuple[Piece, int]]] = {}  # by record, with the number of the group
    moved: dict[int, int] = {}
    for candidate in taken:
        if candidate.divisible:
            groups.append((candidate, candidate.pieces))
            continue
        for unit in _units(candidate):
            touched = {
                _current(number, moved)
                for piece in unit
                for other, number in shown.get(id(piece.record), ())
                if other.start <= piece.stop and piece.start <= other.stop
            }
            if not touched:
                groups.append((candidate, []))
            first = min(touched, default=len(groups) - 1)
            for number in touched - {first}:
                groups[first][1].extend(groups[number][1])
                groups[number][1].clear()
                moved[number] = first
            groups[first][1].extend(unit)
            for piece in unit:
                shown.setdefault(id(piece.record), []).append((piece, first))
    return [_hit(pieces, candidate, layout) for candidate, pieces in groups if pieces]


def _units(candidate: Candidate) -> list[list[Piece]]:
    if candidate.standing:
        return []
    return [candidate.pieces] if candidate.tied else [[piece] for piece in candidate.pieces]


def _current(number: int, moved: dict[int, int]) -> int:
    while number in moved:
        number = moved[number]
    return number


def _hit(pieces: list[Piece], candidate: Candidate, layout: Layout) -> Hit:
    if len(pieces) > 1 and not candidate.divisible:
        pieces = layout.merged(pieces)
    if len(pieces) == 1 and pieces[0].pasted_at is None:
        text = layout.said(pieces[0])
    else:
        text = "\n".join(f"{layout.label(piece)} {layout.said(piece)}" for piece in pieces)
    spans: dict[str, tuple[int, int]] = {}
    for piece in pieces:
        spans[piece.record.id] = spans.get(piece.record.id, (piece.start, 0))[0], piece.stop
    return Hit(
        text=text,
        score=candidate.score,
        message_ids=list(spans),
        signals=candidate.signals or {},
        spans=list(spans.values()),
        **pieces[0].record.details(),
    )
