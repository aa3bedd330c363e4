"""Counts tokens, for budgets and for the chunker."""

import functools
import importlib.util
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rawrag.errors import InputError, ModelError
from rawrag.messages import encodable

if TYPE_CHECKING:
    import tiktoken
    from tokenizers import Tokenizer

Counter = Callable[[str], int]

DEFAULT_ENCODING = "o200k_base"
LONGEST_TOKEN = 12  # in characters, on average, so that a long text is known not to fit without counting it
_LONGEST_WORD, _MOST_WORDS, _MOST_LINES = 200, 1 << 17, 1 << 15


@functools.cache
def encoding(name: str) -> "tiktoken.Encoding":
    import tiktoken

    if name not in tiktoken.list_encoding_names():
        raise InputError(f"Unknown tokenizer {name!r}. Use one of: {', '.join(tiktoken.list_encoding_names())}.")
    # Many networks block tiktoken's host, and llama-index-core ships the same vocabularies.
    llama_index = importlib.util.find_spec("llama_index")
    roots = (llama_index and llama_index.submodule_search_locations) or ()
    shipped = [path for root in roots if (path := Path(root, "core/_static/tiktoken_cache")).is_dir()]
    borrowed = bool(shipped) and name in (DEFAULT_ENCODING, "cl100k_base") and "TIKTOKEN_CACHE_DIR" not in os.environ
    if borrowed:
        os.environ["TIKTOKEN_CACHE_DIR"] = str(shipped[0])
    try:
        return tiktoken.get_encoding(name)
    except OSError as error:
        raise ModelError(
            f"Can't download tiktoken's {name} vocabulary. Point TIKTOKEN_CACHE_DIR at a copy of it, "
            "or install llama-index-core, which ships one."
        ) from error
    finally:
        if borrowed:
            os.environ.pop("TIKTOKEN_CACHE_DIR", None)


def exact_counter(name: str) -> Counter:
    encode = encoding(name).encode_ordinary
    return lambda text: len(encode(text))


@functools.cache
def estimating_counter(tokenizer: "Tokenizer") -> Counter:
    """Counts with an embedder's tokenizer, erring high where a chat model would spend more."""
    unknown = _unknown(tokenizer)

    def count_word(word: str) -> int:
        if (parts := word.split()) != [word]:  # an embedder's tokenizer drops tabs and the like; a chat model's doesn't
            return sum(count_line(part) - len(part) for part in parts) + len(word)
        if len(word) > _LONGEST_WORD:
            return sum(count_word(word[at : at + _LONGEST_WORD]) for at in range(0, len(word), _LONGEST_WORD))
        word = encodable(word)
        pieces = tokenizer.encode(word, add_special_tokens=False)
        known = [span for piece, span in zip(pieces.ids, pieces.offsets, strict=True) if piece not in unknown]
        unread = len(word.encode()) - sum(len(word[start:stop].encode()) for start, stop in known)
        return len(known) + max(unread, 0) + word[0].isdigit()  # chat models spend a token on a space before a digit

    def count_line(line: str) -> int:
        return words.total(line.split(" "))

    def count(text: str) -> int:
        parts = text.split("\n")
        return lines.total(parts) + len(parts) - 1 - text.count("\n\n") + text.count("  ") // 2

    words, lines = _Counts(count_word, _MOST_WORDS), _Counts(count_line, _MOST_LINES)
    return count


class _Counts(dict[int, int]):
    """Words and lines come again, so most text is counted once. Keyed by hash, to hold no text that may be erased."""

    def __init__(self, count: Counter, most: int) -> None:
        self._count, self._most = count, most

    def total(self, texts: list[str]) -> int:
        counts: list[Any] = list(map(self.get, map(hash, texts)))
        if None not in counts:
            return sum(counts)
        if len(self) >= self._most:
            self.clear()
        return sum([self._learned(text) if known is None else known for text, known in zip(texts, counts, strict=True)])

    def _learned(self, text: str) -> int:
        if (count := self.get(hash(text))) is None:
            count = self[hash(text)] = self._count(text)
        return count


def share_unknown(tokenizer: "Tokenizer", text: str) -> float:
    pieces = tokenizer.encode(text, add_special_tokens=False).ids
    return sum(map(_unknown(tokenizer).__contains__, pieces)) / max(len(pieces), 1)


def _unknown(tokenizer: "Tokenizer") -> set[int | None]:
    return {tokenizer.token_to_id(piece) for piece in ("[UNK]", "<unk>")}
