"""LlamaIndex's VectorMemory, on its in-memory vector store."""

import functools
from typing import Any

from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import VectorMemory
from pydantic import Field
from sentence_transformers import SentenceTransformer

from benchmarks.systems import EMBEDDER, RESULTS, messages


class Model(BaseEmbedding):
    model: Any = Field(default_factory=lambda: SentenceTransformer(EMBEDDER, device="cpu"), exclude=True)

    def _get_text_embedding(self, text):
        return self.model.encode(text).tolist()

    def _get_query_embedding(self, query):
        return self._get_text_embedding(query)

    async def _aget_query_embedding(self, query):
        return self._get_text_embedding(query)


def vector_memory(model, results):
    return VectorMemory.from_defaults(embed_model=model, retriever_kwargs={"similarity_top_k": results})


class System:
    def __init__(self, folder, variant):
        model = Model()
        self.of = functools.cache(lambda user: vector_memory(model, RESULTS))

    def index(self, user, sessions):
        for message in messages(sessions):
            self.of(user).put(ChatMessage(role=message["role"], content=message["content"]))
        texts = [message["content"] for message in messages(sessions)]
        return [f"{said} {reply}" for said, reply in zip(texts[::2], texts[1::2], strict=False)]

    def recall(self, user, query):
        return [message.content for message in self.of(user).get(query)]
