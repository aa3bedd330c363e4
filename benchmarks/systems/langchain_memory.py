"""LangChain's VectorStoreRetrieverMemory, on its in-memory vector store."""

import functools

from langchain_classic.memory import VectorStoreRetrieverMemory
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import InMemoryVectorStore
from sentence_transformers import SentenceTransformer

from benchmarks.systems import EMBEDDER, RESULTS, messages


class Model(Embeddings):
    def __init__(self):
        self.model = SentenceTransformer(EMBEDDER, device="cpu")

    def embed_documents(self, texts):
        return self.model.encode(texts).tolist()

    def embed_query(self, text):
        return self.model.encode(text).tolist()


def vector_memory(model, results, **options):
    retriever = InMemoryVectorStore(model).as_retriever(search_kwargs={"k": results})
    return VectorStoreRetrieverMemory(retriever=retriever, **options)


class System:
    def __init__(self, folder, variant):
        model = Model()
        self.of = functools.cache(lambda user: vector_memory(model, RESULTS, return_docs=True))

    def index(self, user, sessions):
        texts = [message["content"] for message in messages(sessions)]
        for said, reply in zip(texts[::2], texts[1::2], strict=False):
            self.of(user).save_context({"input": said}, {"output": reply})
        return [f"input: {said}\noutput: {reply}" for said, reply in zip(texts[::2], texts[1::2], strict=False)]

    def recall(self, user, query):
        return [found.page_content for found in self.of(user).load_memory_variables({"input": query})["history"]]
