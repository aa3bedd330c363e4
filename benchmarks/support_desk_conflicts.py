"""Precision and recall of `Memory.conflicts`, with no LLM: python -m benchmarks.support_desk_conflicts"""

import tomllib
from pathlib import Path

from rawrag import Memory


def measure(conflicting: list[str], compatible: list[str]) -> tuple[int, int]:
    """How many pairs are listed, and how many of them rightly. All notes share one store, so any two may be listed."""
    with Memory(":memory:") as memory:
        for side, agent_id in enumerate(("triage", "resolution")):
            notes = [{"role": "assistant", "content": pair.split("|")[side]} for pair in conflicting + compatible]
            memory.add(notes, user_id="desk", agent_id=agent_id)
        listed = [f"{found.earlier.content}|{found.later.content}" for found in memory.conflicts(user_id="desk")]
    return len(listed), sum(pair in conflicting for pair in listed)


def main() -> None:
    sets = tomllib.loads((Path(__file__).parent / "desks" / "disagreements.toml").read_text("utf-8"))
    for name, pairs in sets.items():
        listed, right = measure(**pairs)
        print(f"{name}: precision {right}/{listed}, recall {right}/{len(pairs['conflicting'])}")


if __name__ == "__main__":
    main()
