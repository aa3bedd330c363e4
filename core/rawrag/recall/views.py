"""The ways in which a passage can be what a query needs, and how far each kind of query leans on each."""

from typing import Literal, NamedTuple


class View(NamedTuple):
    weights: str  # which of the preset's sets of weights scores it
    speakers: Literal["user", "others", "all"]
    whole_messages: bool


VIEWS = {
    # What the user said on the query's subject, and what they were told. Both need their whole message.
    "statement": View("conversation", "user", True),
    "answer": View("answer", "others", True),
    # A fact that the user dropped in passing, and a short one that they were given.
    "aside": View("aside", "user", False),
    "tip": View("tip", "others", False),
    # Whatever matches, whoever said it. Its score is the one that a hit shows.
    "match": View("match", "all", False),
}

# In the order of VIEWS. One ranking can't serve both: what finds the subject of a question buries a task's asides.
# For each kind of query: if the user has never spoken of its subject, and if they plainly have.
SHARES = {
    "you said": ((0.17, 0.60, 0.12, 0.07, 0.04), (0.20, 0.68, 0.02, 0.05, 0.05)),
    "exchange": ((0.25, 0.28, 0.37, 0.07, 0.03), (0.48, 0.35, 0.12, 0.03, 0.02)),
    "recollection": ((0.80, 0.15, 0.03, 0.005, 0.015), (0.80, 0.17, 0.01, 0.005, 0.015)),
    "question": ((0.45, 0.08, 0.40, 0.04, 0.03), (0.76, 0.16, 0.06, 0.005, 0.015)),
    "request": ((0.15, 0.04, 0.62, 0.15, 0.04), (0.60, 0.22, 0.12, 0.04, 0.02)),
    "task": ((0.04, 0.02, 0.63, 0.28, 0.03), (0.15, 0.20, 0.44, 0.17, 0.04)),
}

# What a change to a fact is worth, beside the fact: an outdated value alone does more harm than none.
CHANGED = {"statement": 0.15, "aside": 4.0}


def shares(kind: str, familiarity: float) -> list[float]:
    return [new + familiarity * (known - new) for new, known in zip(*SHARES[kind], strict=True)]
