"""Knows a text again without keeping it."""

import hashlib


def digest(text: str) -> int:
    """63 bits, which is proof of the same text. It must go when the text does."""
    return int.from_bytes(hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()[:8]) >> 1


def fingerprint(digest: int) -> int:
    """8 bits, which may outlast the text: of 10,000 guesses at it, about 39 fit."""
    return digest & 0xFF
