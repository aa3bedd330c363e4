"""Embedders and rerankers: the two protocols, and the models behind a name, loaded once per process."""

import functools
import os
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from numpy.typing import ArrayLike

from rawrag.errors import InputError

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDER = "ibm-granite/granite-embedding-107m-multilingual"
DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
ALIASES = {"default": DEFAULT_EMBEDDER, "multilingual": MULTILINGUAL_EMBEDDER}
OBJECT = "object:"  # begins the name of a model that was passed as an object, and that only its owner can load
_DEPLOYED = ", deployed as "

ModelName = str | os.PathLike[str]


@runtime_checkable
class Embedder(Protocol):
    """Turns text into vectors of any length and norm. A `name` attribute, if it has one, identifies it in the store."""

    def embed_documents(self, texts: list[str], /) -> ArrayLike: ...

    def embed_query(self, text: str, /) -> ArrayLike: ...


@runtime_checkable
class Reranker(Protocol):
    """Scores each text against the query; higher is better."""

    def score(self, query: str, texts: Sequence[str], /) -> ArrayLike: ...


def name_of(model: ModelName | Embedder | Reranker) -> str:
    """What a store records to tell one model from another."""
    if isinstance(model, str | os.PathLike):
        name = os.fspath(model)
        return ALIASES.get(name) or (os.path.abspath(name) if os.path.isdir(name) else name)
    if isinstance(own := getattr(model, "name", None), str):
        return OBJECT + own
    details = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
    known_as = ":".join([type(model).__name__, *(detail for detail in details if isinstance(detail, str))])
    return OBJECT + known_as + deployment_of(model)


def deployment_of(model: object) -> str:
    """The end of a model's name, if it has a deployment. On Azure that picks the model, whatever `model` says."""
    fields = {"azure_deployment", "deployment", "deployment_name"}
    given = sorted(fields & getattr(model, "model_fields_set", fields))  # a default names no deployment
    return next((f"{_DEPLOYED}{name}" for field in given if isinstance(name := getattr(model, field, None), str)), "")


def is_recorded_as(name: str, recorded: str) -> bool:
    """Format 1 recorded no deployment, so such a store takes any."""
    return recorded in (name, name.partition(_DEPLOYED)[0])


def load_embedder(model: ModelName | Embedder) -> Embedder:
    if isinstance(model, str | os.PathLike):
        return _named_embedder(name_of(model))
    if not isinstance(model, Embedder):
        raise InputError("embedder must be a model's name or folder, or have embed_documents() and embed_query().")
    return model


def load_reranker(model: ModelName | Reranker) -> Reranker:
    if isinstance(model, str | os.PathLike):
        return _named_reranker(DEFAULT_RERANKER if model == "default" else name_of(model))
    if not isinstance(model, Reranker):
        raise InputError("reranker must be a model's name or folder, or have score(query, texts).")
    return model


@functools.cache
def _named_embedder(name: str) -> Embedder:
    from rawrag.models import int8, reference

    if name.startswith(OBJECT):
        raise InputError(f"The store was indexed with {name!r}. Pass that object as the embedder, or name another.")
    folder = None if reference.wants_gpu() else int8.prepare(name)
    return int8.Int8Embedder(name, folder) if folder else reference.TorchEmbedder(name)


@functools.cache
def _named_reranker(name: str) -> Reranker:
    from rawrag.models import int8, reference

    folder = None if reference.wants_gpu() else int8.prepare(name)
    return int8.Int8Reranker(name, folder) if folder else reference.TorchReranker(name)
