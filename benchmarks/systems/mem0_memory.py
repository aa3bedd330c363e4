"""mem0 with no LLM (infer=False), on its local Qdrant store, with its telemetry off."""

import os

from benchmarks.systems import EMBEDDER, RESULTS, messages


class System:
    def __init__(self, folder, variant):
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(folder))  # read on import
        from mem0 import Memory

        self.memory = Memory.from_config(
            {
                "embedder": {"provider": "huggingface", "config": {"model": EMBEDDER, "embedding_dims": 384}},
                "vector_store": {
                    "provider": "qdrant",
                    "config": {"path": str(folder / "qdrant"), "embedding_model_dims": 384, "on_disk": True},
                },
                # It insists on a client, which is never called.
                "llm": {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"}},
            }
        )

    def index(self, user, sessions):
        for session in sessions.values():
            self.memory.add(
                [{key: each[key] for key in ("role", "content")} for each in session], user_id=user, infer=False
            )
        return [message["content"] for message in messages(sessions)]

    def recall(self, user, query):
        found = self.memory.search(query, filters={"user_id": user}, top_k=RESULTS, threshold=0)
        return [each["memory"] for each in found["results"]]
