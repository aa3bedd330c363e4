"""Where a model comes from, and how a store tells it from another."""

import os
import shutil
import subprocess
import sys

import pytest
from llama_index.core.embeddings import MockEmbedding
from pydantic import BaseModel

from llamaindex_rawrag.embeddings import Embedder
from rawrag import Memory, models
from rawrag.errors import MismatchError
from rawrag.models.hub import ModelFiles
from rawrag.models.int8 import REVISIONS
from tests.store.samples import recalled, said

FILES = ["config.json", "modules.json", "1_Pooling/config.json", "sentence_bert_config.json", "tokenizer.json"]


@pytest.fixture
def snapshot(tmp_path):
    """The default model, in a hub cache of our own."""
    name, revision = models.DEFAULT_EMBEDDER, REVISIONS[models.DEFAULT_EMBEDDER]
    folder = tmp_path / "hub" / f"models--{name.replace('/', '--')}" / "snapshots" / revision
    files = ModelFiles(name, revision)
    for file in [*FILES, "model.safetensors"]:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).symlink_to(files.path(file).resolve())
    return folder


def embed_offline(tmp_path):
    places = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub"), "RAWRAG_CACHE": str(tmp_path / "graphs")}
    script = "from rawrag import models; print(*models.load_embedder('default').embed_query('marigold'))"
    return subprocess.run([sys.executable, "-c", script], env=os.environ | places, capture_output=True, text=True)


def test_offline_the_graph_is_built_from_the_hubs_cache(snapshot, tmp_path):
    done = embed_offline(tmp_path)
    assert done.returncode == 0, done.stderr
    expected = models.load_embedder("default").embed_query("marigold")
    assert list(map(float, done.stdout.split())) == pytest.approx(list(expected), abs=1e-4)


def test_a_partial_or_missing_download_is_refused(snapshot, tmp_path):
    (snapshot / "modules.json").unlink()
    assert "its cache lacks modules.json" in embed_offline(tmp_path).stderr
    shutil.rmtree(snapshot)
    assert "Can't download the model" in embed_offline(tmp_path).stderr


class AzureOpenAIEmbeddings(BaseModel):
    """With the fields by which LangChain's class of this name knows its model."""

    model: str = "text-embedding-ada-002"
    deployment: str | None = "text-embedding-ada-002"

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        return [1.0, len(text)]


class AzureOpenAIEmbedding(MockEmbedding):
    """And LlamaIndex's."""

    azure_deployment: str | None = None


@pytest.fixture(params=["langchain", "llamaindex"])
def deployed(request):
    if request.param == "langchain":
        return lambda name: AzureOpenAIEmbeddings(**({"deployment": name} if name else {}))
    return lambda name: Embedder(AzureOpenAIEmbedding(embed_dim=2, azure_deployment=name))


def test_two_deployments_of_one_width_are_two_models(store, deployed):
    with Memory(store, embedder=deployed("ada")) as memory:
        memory.add([said("marigold")], user_id="u")
    Memory(store, embedder=deployed("ada")).close()
    with pytest.raises(MismatchError, match=r"deployed as ada.*deployed as small"):
        Memory(store, embedder=deployed("small"))


def test_a_store_that_recorded_no_deployment_still_opens(store, deployed):
    format_1 = {"object:AzureOpenAIEmbeddings:text-embedding-ada-002", "object:MockEmbedding:unknown"}
    with Memory(store, embedder=deployed(None)) as memory:
        assert memory.indexer.embedder_name in format_1
        memory.add([said("marigold")], user_id="u")
    with Memory(store, embedder=deployed("ada")) as memory:
        memory.add([said("foxglove")], user_id="u")
        assert "marigold" in recalled(memory, "marigold", "u")
