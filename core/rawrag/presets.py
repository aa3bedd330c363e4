"""How history is cut and ranked."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Self

from rawrag.chunker import Chunker, Passages, Windows
from rawrag.errors import InputError
from rawrag.excerpts import TEMPLATE
from rawrag.messages import check_count
from rawrag.models import DEFAULT_RERANKER

Weights = Mapping[str, Mapping[str, float]]

FITTED: Weights = json.loads((Path(__file__).parent / "ranking" / "weights.json").read_bytes())


@dataclass(frozen=True)
class Preset:
    """Change one with `dataclasses.replace`, as in `replace(Preset.named("paper"), keep=5)`."""

    chunker: Chunker = field(default_factory=Passages)
    weights: Weights | None = field(default_factory=lambda: FITTED, repr=False, hash=False)
    """Each view's weight for each signal. With None, passages are ranked by their vectors alone, through faiss."""
    candidates: int = 16
    """How many of the best a reranker gets to see."""
    keep: int | None = None
    """The most hits in a context."""
    reranker: str | None = None
    max_tokens: int | None = 2000
    template: str = field(default=TEMPLATE, repr=False)
    """The wording around the excerpts, with {excerpts} and, if you like, {today}."""

    def __post_init__(self) -> None:
        if not isinstance(self.chunker, Chunker):
            raise InputError("chunker must be a rawrag.Passages or a rawrag.Windows.")
        for name in ("candidates", "keep", "max_tokens"):
            if getattr(self, name) is not None or name == "candidates":
                check_count(getattr(self, name), name)
        if self.keep is None and self.max_tokens is None:
            raise InputError("A preset needs max_tokens or keep, or a context would hold the whole history.")
        if self.template.count("{excerpts}") != 1:
            raise InputError("template must hold {excerpts} once.")
        if self.weights is not None:
            frozen = {view: MappingProxyType(dict(weights)) for view, weights in self.weights.items()}
            object.__setattr__(self, "weights", MappingProxyType(frozen))

    @classmethod
    def named(cls, name: "str | Preset") -> "Preset":
        if isinstance(name, Preset):
            return name
        if name == "default":
            return cls()
        if name == "paper":
            return cls(Windows(), weights=None, candidates=128, keep=15, reranker=DEFAULT_RERANKER, max_tokens=None)
        raise InputError(f"Unknown preset {name!r}. Use 'default', 'paper' or a Preset.")

    @property
    def signals(self) -> list[str]:
        return list(dict.fromkeys(name for view in (self.weights or {}).values() for name in view))

    def without(self, signal: str) -> Self:
        if signal not in self.signals:
            raise InputError(f"Unknown signal {signal!r}. This preset has: {', '.join(self.signals) or 'none'}.")
        views = (self.weights or {}).items()
        rest = {view: {name: weight for name, weight in weights.items() if name != signal} for view, weights in views}
        return dataclasses.replace(self, weights=rest)
