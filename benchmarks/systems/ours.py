"""rawrag with its defaults, on a SQLite file."""

from rawrag import Memory


class System:
    def __init__(self, folder, variant):
        self.memory, self.embed = Memory(folder / "memory.db"), variant == "embedded"

    def index(self, user, sessions):
        for session, messages in sessions.items():
            self.memory.add(messages, user_id=user, session_id=session, embed=self.embed)
        return None if self.embed else []

    def recall(self, user, query):
        return self.memory.recall(query, user_id=user).text
