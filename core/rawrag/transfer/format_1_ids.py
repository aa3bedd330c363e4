"""The ids that format 1 made up from the text of imported messages. Its stores still know them by these."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass

from rawrag.messages import kind_of
from rawrag.transfer.formats.fields import OLD_DATE, OLD_ROLE, OLD_TEXT, Fields


def digest(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts, default=str).encode(), digest_size=16).hexdigest()


@dataclass(slots=True)
class _Conversation:
    """Known by its session and its opening, up to the user's first words: many files use one session's name."""

    opening: str
    is_open: bool = True
    length: int = 0

    def next_id(self, message: Fields) -> str:
        """Empty for a message that format 1 didn't read."""
        if (text := message.get(OLD_TEXT, message["content"])) is None:
            return ""
        self.length += 1
        role, date = message.get(OLD_ROLE) or message["role"], message.get(OLD_DATE, message.get("created_at"))
        id = digest(self.opening, self.length, role, text, date)
        if self.is_open:
            self.opening, self.is_open = id, kind_of(role) != "user"
        return id


class Names:
    """For one document."""

    def __init__(self) -> None:
        self._conversations: dict[tuple[object, object], _Conversation] = {}
        self._openings: Counter[str] = Counter()

    def message_id(self, message: Fields) -> str:
        key = message.get("user_id"), message.get("session_id")
        if key not in self._conversations:
            self._conversations[key] = _Conversation(digest(key[1]))
        return self._conversations[key].next_id(message)

    def session_id(self, messages: list[Fields]) -> str:
        conversation = _Conversation("")
        for message in messages:
            if conversation.is_open:
                conversation.next_id(message)
        self._openings[conversation.opening] += 1
        return digest(conversation.opening, self._openings[conversation.opening])
