"""Chroma on disk, with its default embedder: the same model, on ONNX Runtime. Its telemetry is off."""

import chromadb

from benchmarks.systems import RESULTS, messages


class System:
    def __init__(self, folder, variant):
        self.client = chromadb.PersistentClient(folder / "chroma", chromadb.Settings(anonymized_telemetry=False))
        self.collections = {}

    def of(self, user):
        if user not in self.collections:
            self.collections[user] = self.client.get_or_create_collection(f"user-{user}")
        return self.collections[user]

    def index(self, user, sessions):
        texts = [message["content"] for message in messages(sessions)]
        self.of(user).add([str(number) for number in range(len(texts))], documents=texts)
        return texts

    def recall(self, user, query):
        return self.of(user).query(query_texts=[query], n_results=RESULTS, include=["documents"])["documents"][0]
