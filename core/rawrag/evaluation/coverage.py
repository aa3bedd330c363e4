"""Evidence recall, judged from the text that the model would get and from nothing else."""

import re
from collections.abc import Sequence

from rawrag.evaluation.cases import Evidence

# An excerpt of a long message counts too: nobody needs all of a page to answer from it.
ENOUGH_TRIGRAMS = 96


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _trigrams(sequence: list[str]) -> set[tuple[str, str, str]]:
    return set(zip(sequence, sequence[1:], sequence[2:], strict=False))


def covered(context: str, evidence: Sequence[Evidence]) -> list[bool]:
    """Whether the context holds three quarters of each text's distinct word trigrams, or 96 of them."""
    given = words(context)
    present = _trigrams(given)

    def holds(text: str) -> bool:
        needed = words(text)
        if not needed:  # An emoji, say.
            return text.strip() in context
        if len(needed) < 3:
            return f" {' '.join(needed)} " in f" {' '.join(given)} "
        trigrams = _trigrams(needed)
        return len(trigrams & present) >= min(0.75 * len(trigrams), ENOUGH_TRIGRAMS)

    return [holds(item.text) for item in evidence]


def evidence_recall(context: str, evidence: Sequence[Evidence]) -> float:
    """The share of one question's evidence that is covered, from 0 to 1."""
    return sum(covered(context, evidence)) / len(evidence)


def outdated_alone(context: str, evidence: Sequence[Evidence]) -> list[bool]:
    """For each piece of evidence that corrects another, whether the context has an old version and not the latest."""
    found = (covered(context, [each, *each.replaces]) for each in evidence if each.replaces)
    return [any(old) and not latest for latest, *old in found]
