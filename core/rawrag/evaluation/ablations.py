"""Changes one thing at a time, to show what each part of a preset is worth."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rawrag import Preset, Windows
from rawrag.evaluation.intervals import percent
from rawrag.evaluation.methods import Method
from rawrag.evaluation.retrieval import Scored, grouped, summarise

OTHER_WINDOWS = (Windows(128, 32), Windows(512, 32), Windows(256, 0), Windows(256, 64))


def variants(name: str, preset: Preset, max_tokens: int | None) -> list[Method]:
    """The preset itself, then the Raw-RAG paper's changes to windows, or else each signal dropped in turn."""
    changed = {"no reranker": replace(preset, reranker=None)} if preset.reranker else {}
    if preset.chunker.crosses_messages:
        changed["one window"] = replace(preset, keep=1)
        changed |= {f"windows of {w.tokens}, overlap {w.overlap}": replace(preset, chunker=w) for w in OTHER_WINDOWS}
    else:
        changed |= {f"without {signal}": preset.without(signal) for signal in preset.signals}
    return [
        Method(name, preset, max_tokens),
        *(Method(f"{name}: {change}", other, max_tokens) for change, other in changed.items()),
    ]


def compare(scores: Sequence[Scored], families: Sequence[Sequence[Method]]) -> list[dict[str, Any]]:
    """Each variant's figures, with its change from the first of its family, paired by question."""
    by_method = grouped(scores, lambda scored: scored.method.name)
    rows = []
    for family in families:
        for method in family:
            pairs = zip(by_method[method.name], by_method[family[0].name], strict=True)
            changes = [] if method is family[0] else [this.recall - base.recall for this, base in pairs]
            rows.append({"method": method.name, **summarise(by_method[method.name]), **percent("change", changes)})
    return rows
