"""Runs any model through sentence-transformers: those outside the BERT family, and all of them on a GPU."""

import os
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike
from tokenizers import Tokenizer

from rawrag.errors import MissingExtraError, ModelError
from rawrag.models.prefixes import prefixes

GPU_BATCH, CPU_BATCH = 512, 32


def device() -> str:
    return os.environ.get("RAWRAG_DEVICE") or "cpu"


def wants_gpu() -> bool:
    """A GPU is asked for, never detected: detecting one would import torch into every process."""
    return device() != "cpu"


class _TorchModel:
    def __init__(self, name: str, kind: str) -> None:
        try:
            import sentence_transformers
        except ImportError:
            raise MissingExtraError("sentence-transformers", f"Running '{name}' on {device()}") from None
        try:
            self._model: Any = getattr(sentence_transformers, kind)(name, device=device())
        except Exception as error:
            raise ModelError(f"sentence-transformers can't load '{name}' on {device()}: {error}") from error
        if wants_gpu():
            self._model.half()
        self.name = name
        self._options = {"batch_size": GPU_BATCH if wants_gpu() else CPU_BATCH, "show_progress_bar": False}


class TorchEmbedder(_TorchModel):
    def __init__(self, name: str) -> None:
        super().__init__(name, "SentenceTransformer")
        self._prefixes = prefixes(name, self._model.prompts)
        if backend := getattr(self._model.tokenizer, "backend_tokenizer", None):
            self.tokenizer = Tokenizer.from_str(backend.to_str())  # a copy, since the model sets padding on its own
            self.tokenizer.no_padding()

    def embed_documents(self, texts: list[str]) -> ArrayLike:
        vectors: ArrayLike = self._model.encode_document(texts, prompt=self._prefixes.passage, **self._options)
        return vectors

    def embed_query(self, text: str) -> ArrayLike:
        vector: ArrayLike = self._model.encode_query(text, prompt=self._prefixes.query, **self._options)
        return vector


class TorchReranker(_TorchModel):
    def __init__(self, name: str) -> None:
        super().__init__(name, "CrossEncoder")

    def score(self, query: str, texts: Sequence[str]) -> ArrayLike:
        pairs = [(query, text) for text in texts]
        logits: ArrayLike = self._model.predict(pairs, activation_fn=lambda logit: logit, **self._options)
        return logits
