"""What a consolidation does, and how use and age weigh in a recall."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    half_life_days: float | None = None
