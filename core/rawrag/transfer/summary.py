"""What an import did."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Summary:
    """Each message of the file is counted once: as stored, already stored, forgotten or skipped."""

    stored: int = 0
    already_stored: int = 0
    forgotten: int = 0
    """Erased from this store earlier, and not brought back."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Messages that were not stored, by reason."""
    left_out: Counter[str] = field(default_factory=Counter)
    """What was not stored and is no whole message, such as an image, by kind."""
    mended: int = 0
    """Messages that 0.1.0 misread, and that were corrected or removed. They also count as already stored or skipped."""
    undated: int = 0
    """Stored messages that had no date, and got the time of the import."""
    erasures: int = 0
    """Ids of erased messages that a rawrag export brought along."""
    waiting: int = 0
    """Passages that have no vector yet, and are found by keyword only."""
    users: list[str] = field(default_factory=list)
