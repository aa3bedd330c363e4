"""What a consolidation does, and how use and age weigh in a recall."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

from rawrag.errors import InputError

DAY = 86_400_000_000  # in microseconds, as the store keeps time
OFTEN = 20  # uses at which frequency reaches 1

_FRACTIONS = ("min_importance", "similarity")


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The default folds repeats, and nothing else. A named policy takes changes: `Policy.tickets(similarity=0.8)`."""

    half_life_days: float | None = None
    """Recency halves in this long without a use. With None, nothing decays."""
    recency_weight: float = 0.4
    frequency_weight: float = 0.6
    """The two make up importance."""
    min_importance: float | None = None
    """What falls under it is archived."""
    rank_relevance: float = 1.0
    rank_recency: float = 0.0
    rank_frequency: float = 0.0
    """The three make up the composite by which a recall ranks."""
    similarity: float = 0.9
    """The cosine from which exchanges form a cluster."""
    as_tickets: bool = False
    """Reads exchanges as problems with their fixes: looks past ticket numbers, and archives superseded fixes."""
    long_entry_characters: int | None = 2000
    """An LLM, if there is one, compresses a longer message to two sentences."""
    purge_after_days: float | None = None
    """What has been in the archive for this long is erased for good."""

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if name == "as_tickets" or (value is None and "None" in str(field.type)):
                continue
            if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
                raise InputError(f"{name} must be a number, zero or more.")
            if name in _FRACTIONS and value > 1:
                raise InputError(f"{name} must be between 0 and 1.")
        if 0 in (self.half_life_days, self.purge_after_days, self.long_entry_characters):
            raise InputError("half_life_days, purge_after_days and long_entry_characters must be above 0, or None.")
        if not self.rank_relevance or not self.recency_weight + self.frequency_weight:
            raise InputError("rank_relevance must be above 0, and so must recency_weight or frequency_weight.")

    @classmethod
    def named(cls, name: str = "default", **changes: Any) -> Self:
        """By the name that the command and the server use: "default", "tickets" or "knowledge-base"."""
        makers: dict[str, Callable[..., Self]] = {
            "default": cls,
            "tickets": cls.tickets,
            "knowledge-base": cls.knowledge_base,
        }
        if name not in makers:
            raise InputError(f"Unknown policy {name!r}. The policies are: {', '.join(makers)}.")
        return makers[name](**changes)

    @classmethod
    def tickets(cls, **changes: Any) -> Self:
        """For a support desk, where the latest fix counts most."""
        ranking = {"rank_relevance": 0.6, "rank_recency": 0.3, "rank_frequency": 0.1}
        return cls(**{"half_life_days": 30, "similarity": 0.7, "as_tickets": True, **ranking, **changes})

    @classmethod
    def knowledge_base(cls, **changes: Any) -> Self:
        """For articles that age slowly, where the one that is most often needed counts most."""
        ranking = {"rank_relevance": 0.6, "rank_recency": 0.1, "rank_frequency": 0.3}
        return cls(**{"half_life_days": 180, **ranking, **changes})

    def recency(self, idle_days: float) -> float:
        return math.exp2(-max(idle_days, 0) / self.half_life_days) if self.half_life_days else 1.0

    def frequency(self, uses: int) -> float:
        """From 0 to 1. The first uses count most."""
        return min(1.0, math.log1p(uses) / math.log1p(OFTEN))

    def importance(self, idle_days: float, uses: int) -> float:
        weighted = self.recency_weight * self.recency(idle_days) + self.frequency_weight * self.frequency(uses)
        return weighted / (self.recency_weight + self.frequency_weight)
