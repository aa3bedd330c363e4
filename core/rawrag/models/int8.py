"""Runs BERT-family models on ONNX Runtime in int8, from a graph that is built once and cached."""

import hashlib
import itertools
import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from rawrag.errors import ModelError, RawRAGError
from rawrag.models import DEFAULT_EMBEDDER, DEFAULT_RERANKER, MULTILINGUAL_EMBEDDER
from rawrag.models.cores import side_by_side
from rawrag.models.prefixes import prefixes
from rawrag.models.runtime import open_session, weight_bits
from rawrag.models.spare_cores import Expected
from rawrag.models.vectors import Floats

GRAPH_VERSION = 5
REVISIONS = {
    DEFAULT_EMBEDDER: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL_EMBEDDER: "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    DEFAULT_RERANKER: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
}
BATCH_TOKENS = 384  # a batch's activations stay in the processor's cache
RECENT_QUERIES = 64


def prepare(name: str) -> Path | None:
    """The folder with the model's graph, or None if it can't have one. Once built, it needs no network."""
    weights = Path(name, "model.safetensors")
    version = weights.stat().st_mtime_ns if weights.exists() else REVISIONS.get(name)
    key = hashlib.sha256(f"{name} {version} {GRAPH_VERSION}".encode()).hexdigest()[:16]
    cache = Path(os.environ.get("RAWRAG_CACHE") or platformdirs.user_cache_path("rawrag"))
    folder = cache / f"{Path(name).name}-{key}"
    return folder if folder.exists() or _build(name, folder) else None


def _build(name: str, folder: Path) -> bool:
    from filelock import FileLock

    from rawrag.models import graph, hub

    files = hub.ModelFiles(name, REVISIONS.get(name))
    partial = folder.with_name(f"{folder.name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if folder.exists():
                return True
            partial.mkdir(exist_ok=True)
            if not graph.build(files, partial):
                shutil.rmtree(partial)
                return False
            partial.rename(folder)  # whole or not at all, whenever the process dies
            return True
    except RawRAGError:
        raise
    except OSError as error:
        raise ModelError(f"Can't write the model cache ({error}). Set RAWRAG_CACHE to a writable folder.") from error
    except Exception as error:
        raise ModelError(f"The files of the model '{name}' are damaged ({error!r}). Fetch them again.") from error


class _Int8Model:
    def __init__(self, name: str, folder: Path) -> None:
        try:
            self._spec = json.loads((folder / "spec.json").read_bytes())
            self._session = open_session(folder / f"model-{weight_bits(folder / 'probe.onnx')}.onnx")
            self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # neither library has an error class of its own for this
            raise ModelError(f"The cached model in {folder} is damaged. Delete it, and it is built again.") from error
        self.name = name
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(self._spec["max_tokens"])

    def _run(self, encodings: list[Encoding]) -> NDArray[np.float32]:
        order = sorted(range(len(encodings)), key=lambda number: -len(encodings[number]))
        batches = []
        for length, group in itertools.groupby((encodings[number] for number in order), key=len):
            while batch := list(itertools.islice(group, max(1, BATCH_TOKENS // length))):
                batches.append(batch)
        return np.concatenate(side_by_side(self._run_batch, batches))[np.argsort(order)]

    def _run_batch(self, batch: list[Encoding]) -> NDArray[np.float32]:
        ids = np.array([encoding.ids for encoding in batch], np.int64)
        types = np.array([encoding.type_ids for encoding in batch], np.int64)
        output: NDArray[np.float32] = self._session.run(None, {"ids": ids, "types": types})[0]
        return output


class Int8Embedder(_Int8Model):
    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(name, folder)
        if self._spec["head"] == "score":
            raise ModelError(f"'{name}' is a cross-encoder. Pass it as the reranker, not as the embedder.")
        self._prefixes = prefixes(name, self._spec["prompts"])
        self._expected: Expected[Floats] = Expected()
        # A turn's question is embedded as a query, and a moment later as a passage. Keyed by hash, to hold no text.
        self._asked: dict[int, Floats] = {}

    def expect(self, text: str, *, as_query: bool) -> None:
        """Starts on a text that is about to be embedded."""
        text = (self._prefixes.query if as_query else self._prefixes.passage) + text
        if as_query or hash(text) not in self._asked:
            self._expected.start(self._vector, text)

    def embed_documents(self, texts: list[str]) -> NDArray[np.float32]:
        texts = [self._prefixes.passage + text for text in texts]
        runs, asked = list(map(self._expected.claim, texts)), [self._asked.pop(hash(text), None) for text in texts]
        new = [at for at in range(len(texts)) if not runs[at] and asked[at] is None]
        made = dict(zip(new, self._run([self.tokenizer.encode(texts[at]) for at in new]) if new else (), strict=True))
        return np.array([run.result() if run else made.get(at, asked[at]) for at, run in enumerate(runs)])

    def embed_query(self, text: str) -> NDArray[np.float32]:
        text = self._prefixes.query + text
        if len(self._asked) >= RECENT_QUERIES:
            self._asked.clear()
        vector = self._expected.take(text)
        vector = self._asked[hash(text)] = self._vector(text) if vector is None else vector
        return vector.copy()

    def _vector(self, text: str) -> Floats:
        return self._run_batch([self.tokenizer.encode(text)]).ravel()


class Int8Reranker(_Int8Model):
    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(name, folder)
        if self._spec["head"] != "score":
            raise ModelError(f"'{name}' is not a cross-encoder. Try reranker='{DEFAULT_RERANKER}'.")

    def score(self, query: str, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._run([self.tokenizer.encode(query, text) for text in texts]).ravel()
