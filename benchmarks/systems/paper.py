"""The Raw-RAG paper's recipe on plain sentence-transformers and faiss, held in RAM."""

import faiss
from sentence_transformers import CrossEncoder, SentenceTransformer

from benchmarks.systems import EMBEDDER, RERANKER, RESULTS
from rawrag.text.tokens import encoding

WINDOW, OVERLAP, CANDIDATES, KEPT = 256, 32, 128, 15


class System:
    def __init__(self, folder, variant):
        self.model = SentenceTransformer(EMBEDDER, device="cpu")
        self.reranker = CrossEncoder(RERANKER, device="cpu") if variant == "reranked" else None
        self.users = {}

    def index(self, user, sessions):
        tokenizer, windows = encoding("o200k_base"), []
        for messages in sessions.values():
            tokens = tokenizer.encode_ordinary("\n".join(f"{each['role']}: {each['content']}" for each in messages))
            windows += [tokenizer.decode(tokens[at : at + WINDOW]) for at in range(0, len(tokens), WINDOW - OVERLAP)]
        vectors = self.model.encode(windows, normalize_embeddings=True)
        index = faiss.IndexFlatIP(vectors.shape[1])
        index.add(vectors)
        self.users[user] = index, windows
        return windows

    def recall(self, user, query):
        vector = self.model.encode([query], normalize_embeddings=True)
        if user not in self.users:
            return []
        index, windows = self.users[user]
        found = [
            windows[row] for row in index.search(vector, CANDIDATES if self.reranker else RESULTS)[1][0] if row >= 0
        ]
        if self.reranker:
            found = [found[each["corpus_id"]] for each in self.reranker.rank(query, found)]
        return found[:KEPT]
