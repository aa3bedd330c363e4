"""Lets a LlamaIndex embedding model serve as rawrag's embedder."""

from collections.abc import Mapping
from typing import Any

from llama_index.core.base.embeddings.base import BaseEmbedding

from rawrag.models import deployment_of


class Embedder:
    def __init__(self, model: BaseEmbedding) -> None:
        self._model = model
        self.name = f"{model.class_name()}:{model.model_name}{deployment_of(model)}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Embedder) and other._model is self._model

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._model.get_text_embedding_batch(texts)

    def embed_query(self, text: str) -> list[float]:
        return self._model.get_query_embedding(text)


def with_our_embedder(options: Mapping[str, Any]) -> dict[str, Any]:
    """Takes a `BaseEmbedding` as `embedder`, or as `embed_model`, which is LlamaIndex's word for it."""
    options = dict(options)
    if (model := options.pop("embed_model", None) or options.get("embedder")) is not None:
        options["embedder"] = Embedder(model) if isinstance(model, BaseEmbedding) else model
    return options
