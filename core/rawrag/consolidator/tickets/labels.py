"""The parts of a ticket that say nothing of its problem: its number, its greeting, and the label before its fix."""

import re

import regex

from rawrag.consolidator import wording

_TICKET_NUMBER = re.compile(
    r"\b(?:ticket|case|incident|issue|request|ref|reference)(?: no\.?| number| id)?[ :#]{0,4}"
    r"(?:[a-z]{1,8}[-_]?)?\d[\d-]*"
    r"|(?<![\w#])(?<!error |order )(?<!code )(?<!invoice )#(?:[a-z]{1,8}-?)?\d{2,}\b"
    r"|\b(?:(?:tkt|tck|tk|tix|tick|inc|req|sr|sup|hd|sd)[-_]?|t-)\d{3,}\b"
    r"|^\W{0,3}(?!err)(?:[a-z]{2,8}-)?\d{3,}(?=[\]):])",
    re.IGNORECASE,
)
# Whom a ticket greets or who signs it is no part of the problem.
_COURTESY = regex.compile(
    r"(?i:\b(?:hi|hello|hey|dear|thanks|thank you|regards|cheers|sorry|this is|my name is))[,!]?\s+"
    r"\p{Lu}\p{Ll}+(?: \p{Lu}\p{Ll}*)?(?=[,.!:]|\s*$| here\b| from\b)"
)
_FIX_BEGINS = re.compile(
    r"\b(?:fix|resolution|solution|workaround|answer|remedy) ?[:=]|\b(?:fixed|resolved|solved)(?: by\b| with\b|:)",
    re.IGNORECASE,
)


def ticket_numbers(text: str) -> set[str]:
    return {number for found in _TICKET_NUMBER.findall(text) for number in re.findall(r"\d+", found)}


def without_formalities(text: str) -> str:
    """A ticket's text without its number, and without the names in its greeting and signature."""
    return str(_COURTESY.sub(" ", _TICKET_NUMBER.sub(" ", text)))


def fix_begins(text: str) -> int | None:
    """Where a label such as "Fix:" or "Resolved by" stands."""
    return match.start() if (match := _FIX_BEGINS.search(text)) else None


def is_a_fix(text: str) -> bool:
    """Whether an agent's note holds a fix and no problem of its own."""
    begins = fix_begins(text)
    return begins is not None and not wording.telling(wording.words(without_formalities(text[:begins])))
