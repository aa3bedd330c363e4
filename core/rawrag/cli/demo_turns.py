"""Made-up turns for `rawrag demo --serve`. The replies are scripted, and what each turn is given is really recalled."""

import json
from pathlib import Path

from rawrag.memory import Memory

TURNS = Path(__file__).with_suffix(".json")


def play(memory: Memory, user_id: str) -> None:
    """Leaves one of each thing that the inspector marks."""
    script = json.loads(TURNS.read_text("utf-8"))
    for added in script["added"]:
        memory.add(**{"user_id": user_id} | added)
    memory.pin(user_id=user_id, message_ids=script["pinned"], always=True)
    memory.consolidate(user_id=user_id)
    for thread in script["threads"]:
        conversation = memory.conversation(user_id=user_id, session_id=thread["session_id"], max_tokens=350)
        for at, message in enumerate(messages := thread["messages"]):
            if message["role"] == "assistant":
                conversation.prompt(messages[:at])
                conversation.record(messages[: at + 1])
