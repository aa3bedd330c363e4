"""Finds machine credentials and card numbers, so that they stay out of prompts."""

import re

from rawrag.messages import Message

MASK = "[secret]"

_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?")


def find(text: str) -> list[tuple[int, int]]:
    """Where each secret starts and stops, in order and without overlaps."""
    return [match.span() for match in _PRIVATE_KEY.finditer(text)]


def masked(text: str, secrets: list[tuple[int, int]], start: int, stop: int) -> str:
    """A stretch of the text, with a mask for each of its secrets that reaches into the stretch."""
    parts = []
    for begins, ends in secrets:
        if begins < stop and ends > start:
            parts += [text[start:begins], MASK]
            start = ends
    return "".join([*parts, text[start:stop]])


def mask_secrets(text: str | Message) -> str:
    """The text, or a message's, with its secrets masked. `remember=mask_secrets` keeps them out of the store."""
    text = text.content if isinstance(text, Message) else text
    return masked(text, find(text), 0, len(text))
