"""Writes a small store of the current format, which every later release must open whole. All in it is made up.

    python -m tests.store.formats.make

Run it for a format that isn't released yet. The file of a released one never changes.
"""

from pathlib import Path

from rawrag import Memory
from rawrag.store import migrations, threads

FOLDER = Path(__file__).parent
PLAN = " ".join(f"On day {day} of the walk we stop at hut number {day * 7} and buy bread." for day in range(1, 41))
SUMMARY = "Ada planned a walk of forty days. She stops at a hut each night."

# For each user, session and agent: the id, role, date and text of each message, and then anything else.
SAID = {
    ("ada", "spring", None): [
        ("coffee", "user", "2026-03-01T00:30:00+09:00", "I take my coffee black.", {"name": "Ada"}),
        ("noted", "assistant", "2026-03-01T00:31:00+09:00", "Black it is.", {"metadata": {"tags": ["drinks", 1]}}),
        ("peanuts", "user", "2026-03-02T10:00:00+00:00", "我对花生过敏", {}),
        ("plan", "user", "2026-03-03T10:00:00+00:00", PLAN, {}),
        ("erased", "user", "2026-03-04T10:00:00+00:00", "My locker code is marigold.", {}),
    ],
    ("ada", "summer", "travel"): [
        ("hotel", "assistant", "2026-07-01T09:00:00-04:00", "The Heron Inn is booked.", {}),
    ],
    ("bo", None, None): [
        ("odd", "tool", "2026-08-01T12:00:00+00:00", "backup on pve-01 \0 \ud83d <|endoftext|>", {"name": "shell"}),
    ],
}


def make(path):
    with Memory(path) as memory:
        for (user_id, session_id, agent_id), rows in SAID.items():
            batch = [
                {"id": id, "role": role, "created_at": date, "content": text, **rest}
                for id, role, date, text, rest in rows
            ]
            memory.add(batch, user_id=user_id, session_id=session_id, agent_id=agent_id, embed=user_id == "ada")
        memory.pin(user_id="ada", message_ids=["peanuts"], always=True)
        memory.retire_agent("travel", user_id="ada")
        assert memory.consolidate(user_id="ada", llm=lambda prompt: SUMMARY).summaries == 1
        memory.recall("coffee", user_id="ada")
        memory.flush_uses()
        with memory.database.write() as connection:
            threads.set_mark(memory.database, connection, "ada", "spring", threads.Mark(2, (1,)))
        memory.forget(user_id="ada", message_ids=["erased"])


if __name__ == "__main__":
    target = FOLDER / f"format-{migrations.current_format()}.sqlite"
    target.unlink(missing_ok=True)
    make(target)
    target.chmod(0o644)
    print(f"Wrote {target.name}, {target.stat().st_size:,} bytes")
