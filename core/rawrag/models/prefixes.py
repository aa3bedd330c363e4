"""The words that an embedder wants before a query, and before a passage."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import NamedTuple

# These were trained with prefixes, and their files don't say so.
_E5 = re.compile(r"(?:^|[-_])e5-(?:small|base|large)(?!.*instruct)", re.IGNORECASE)


class Prefixes(NamedTuple):
    query: str
    passage: str


def prefixes(name: str, declared: Mapping[str, str]) -> Prefixes:
    """`declared` are the prompts in the model's own configuration."""
    if not any(declared.values()) and _E5.search(PurePath(name).name):
        return Prefixes("query: ", "passage: ")
    return Prefixes(declared.get("query", ""), declared.get("document") or declared.get("passage") or "")
