"""The benchmarks' histories, stored and embedded once for all the scripts here."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rawrag import Memory
from rawrag.evaluation.cases import Case
from rawrag.evaluation.readers import read_cases

# Where each set is expected under --data. docs/evaluation.md says where to get them.
PATHS = {
    "locomo": "locomo/locomo10.json.gz",
    "beam": "beam/100K",
    "longmemeval": "longmemeval/longmemeval_s_sample.json.gz",
    "faquad": "faquad/dataset.json.gz",
    "memora": "memora",
    "rhelm": "rhelm",
    "ikat": "ikat",
    "memorycode": "memorycode",
}


def read(data: Path, name: str) -> list[Case]:
    return read_cases("squad" if name == "faquad" else name, data / PATHS[name])


def in_order(case: Case) -> list[dict[str, Any]]:
    return [message | {"session_id": session} for session, messages in case.messages.items() for message in messages]


def stored(file: Path, cases: Iterable[Case], **options: Any) -> Memory:
    """A memory in which each case is a user. What the file already holds isn't embedded again."""
    memory = Memory(file, tokenizer="o200k_base", **options)
    present = set(memory.users())
    for case in cases:
        if case.name not in present:
            memory.add(in_order(case), user_id=case.name, embed=False)
    memory.embed_pending()
    return memory
