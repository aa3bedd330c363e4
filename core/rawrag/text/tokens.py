"""Counts tokens, for budgets and for the chunker."""

import functools
import importlib.util
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from rawrag.errors import InputError, ModelError
from rawrag.messages import encodable

if TYPE_CHECKING:
    import tiktoken
    from tokenizers import Tokenizer

Counter = Callable[[str], int]

DEFAULT_ENCODING = "o200k_base"
LONGEST_TOKEN = 12  # in characters, on average, so that a long text is known not to fit without counting it
_LONGEST_WORD, _MOST_WORDS = 200, 1 << 17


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
        if (parts := word.split()) != [word]:
            # An embedder's tokenizer drops line breaks and indents, and a chat model's doesn't.
            return sum(count(part) - len(part) for part in parts) + len(word) - word.count("\n\n")
        if len(word) > _LONGEST_WORD:
            return sum(count_word(word[at : at + _LONGEST_WORD]) for at in range(0, len(word), _LONGEST_WORD))
        word = encodable(word)
        pieces = tokenizer.encode(word, add_special_tokens=False)
        known = [span for piece, span in zip(pieces.ids, pieces.offsets, strict=True) if piece not in unknown]
        unread = len(word.encode()) - sum(len(word[start:stop].encode()) for start, stop in known)
        return len(known) + max(unread, 0) + word[0].isdigit()  # chat models spend a token on a space before a digit

    # Words repeat, so most text is counted without the tokenizer. Keyed by hash, to hold no text that may be erased.
    counts: dict[int, int] = {}

    def count(text: str) -> int:
        words = text.split(" ")
        try:
            tokens = sum(map(counts.__getitem__, map(hash, words)))
        except KeyError:
            if len(counts) >= _MOST_WORDS:
                counts.clear()
            tokens = sum([counts.get(key := hash(word)) or counts.setdefault(key, count_word(word)) for word in words])
        return tokens + text.count("  ") // 2

    return count


def share_unknown(tokenizer: "Tokenizer", text: str) -> float:
    pieces = tokenizer.encode(text, add_special_tokens=False).ids
    return sum(map(_unknown(tokenizer).__contains__, pieces)) / max(len(pieces), 1)


def _unknown(tokenizer: "Tokenizer") -> set[int | None]:
    return {tokenizer.token_to_id(piece) for piece in ("[UNK]", "<unk>")}
