"""The benchmarks' histories, stored and embedded once for all the scripts here."""

from collections.abc import Iterable
from dataclasses import replace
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


def half(cases: list[Case], name: str, which: str) -> list[Case]:
    """The half "fit" or "held_out". Nothing is fitted on LoCoMo or BEAM."""
    if name in ("locomo", "beam"):
        return [] if which == "fit" else cases
    first = int(which == "held_out")
    if name == "faquad":  # one history, so its questions are split by their article
        [case] = cases
        return [
            replace(case, questions=[q for q in case.questions if int(q.evidence[0].id.split(":")[0]) % 2 == first])
        ]
    if name == "ikat":  # several topics of one year share a person
        return [case for case in cases if case.name.startswith("2024") == bool(first)]
    return cases[first::2]


def in_order(case: Case) -> list[dict[str, Any]]:
    return [message | {"session_id": session} for session, messages in case.messages.items() for message in messages]


def stored(file: Path, cases: Iterable[Case], **options: Any) -> Memory:
    return store(Memory(file, tokenizer="o200k_base", **options), cases)


def store(memory: Memory, cases: Iterable[Case], embed: bool = True) -> Memory:
    """Each case becomes a user. What the memory already holds isn't embedded again."""
    present = set(memory.users())
    for case in cases:
        if case.name not in present:
            memory.add(in_order(case), user_id=case.name, embed=False)
    if embed:
        memory.embed_pending()
    return memory
