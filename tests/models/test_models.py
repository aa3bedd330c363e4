"""The int8 models against sentence-transformers, and how models are found."""

import subprocess
import sys

import numpy as np
import pytest

from rawrag import Memory, models
from rawrag.errors import InputError, ModelError
from rawrag.models import int8, reference
from rawrag.models.cores import usable_cores
from rawrag.models.vectors import unit
from tests.chats import CHATTER, best, tell

ANSWERS = [answer for _, answer in CHATTER]
TEXTS = [*ANSWERS[:6], "Yes.", "Tomo café sem açúcar.", "我对花生过敏", "def f(x):\n  return x"]
TOO_LONG = " ".join(ANSWERS * 3)  # both sides cut it, and must do so alike


def assert_parity(ours, theirs):
    assert isinstance(ours, int8.Int8Embedder)
    vectors = [
        unit(np.array([*model.embed_documents(TEXTS), *map(model.embed_query, [CHATTER[0][0], TOO_LONG])], np.float32))
        for model in (ours, theirs)
    ]
    assert np.vecdot(*vectors).min() >= 0.98


@pytest.fixture(scope="module")
def torch_embedder():
    return reference.TorchEmbedder(models.DEFAULT_EMBEDDER)


def test_the_default_embedder_agrees_with_sentence_transformers(torch_embedder):
    assert_parity(models.load_embedder("default"), torch_embedder)


def test_the_multilingual_embedder_agrees_with_sentence_transformers():
    assert_parity(models.load_embedder("multilingual"), reference.TorchEmbedder(models.MULTILINGUAL_EMBEDDER))


def test_the_graph_for_processors_without_vnni_agrees_too(torch_embedder, monkeypatch):
    monkeypatch.setattr(int8, "weight_bits", lambda probe: 7)
    assert_parity(int8.Int8Embedder(models.DEFAULT_EMBEDDER, int8.prepare(models.DEFAULT_EMBEDDER)), torch_embedder)


def test_e5_gets_its_prefixes():
    ours, theirs = models.load_embedder(name := "intfloat/e5-small-v2"), reference.TorchEmbedder(name)
    assert_parity(ours, theirs)
    expected = unit(theirs._model.encode(["query: tea", "passage: tea", "tea"]))
    found = unit(np.array([ours.embed_query("tea"), *ours.embed_documents(["tea"])]))
    assert (found @ expected.T).argmax(axis=1).tolist() == [0, 1]


def test_the_reranker_agrees_with_sentence_transformers():
    ours, theirs = models.load_reranker("default"), reference.TorchReranker(models.DEFAULT_RERANKER)
    assert isinstance(ours, int8.Int8Reranker)
    asked = [*((query, TEXTS) for query, _ in CHATTER[:3]), (CHATTER[0][0], [TOO_LONG])]
    scores = [np.concatenate([model.score(*each) for each in asked]) for model in (ours, theirs)]
    assert np.corrcoef(scores)[0, 1] >= 0.99
    assert np.abs(scores[0] - scores[1]).mean() < 0.5  # logits on both sides


def test_a_local_folder_runs_in_int8(torch_embedder, tmp_path, monkeypatch):
    monkeypatch.setenv("RAWRAG_CACHE", str(tmp_path / "cache"))
    torch_embedder._model.save(str(folder := tmp_path / "my model"), create_model_card=False)
    assert_parity(models.load_embedder(folder), torch_embedder)
    with Memory(":memory:", embedder=folder) as memory:
        tell(memory, "My bicycle is red.")
        tell(memory, "Our puppy barks at night.")
        assert "puppy" in best(memory, "dog")


def test_a_vector_does_not_depend_on_its_batch():
    embedder = models.load_embedder("default")
    alone = np.concatenate([embedder.embed_documents([text]) for text in TEXTS * 2])
    assert np.vecdot(unit(alone), unit(embedder.embed_documents(TEXTS * 2))).min() >= 0.99


OFFLINE = """
import sys

attempts = []

def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        attempts.append(event)
        raise OSError("no network")

sys.addaudithook(refuse_network)
from rawrag import Memory

with Memory(":memory:", reranker="default") as memory:
    memory.add([{"role": "user", "content": text} for text in ("Our puppy barks.", "It is Monday.")], user_id="u")
    print(memory.recall("dog", user_id="u").hits[0].text)
print(attempts, sorted({"torch", "transformers", "faiss", "tiktoken", "huggingface_hub"} & set(sys.modules)))
"""


def test_once_cached_the_default_path_needs_no_torch_and_no_network():
    models.load_embedder("default"), models.load_reranker("default")
    done = subprocess.run([sys.executable, "-c", OFFLINE], capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr) == ("Our puppy barks.\n[] []\n", "")


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"embedder": models.DEFAULT_RERANKER}, ModelError, "as the reranker"),
        ({"reranker": models.DEFAULT_EMBEDDER}, ModelError, "not a cross-encoder"),
        ({"embedder": 3}, InputError, "embed_documents"),
        ({"reranker": 3}, InputError, "score"),
    ],
)
def test_a_model_of_the_wrong_kind_is_refused(options, error, words):
    with pytest.raises(error, match=words):
        Memory(":memory:", **options)


@pytest.mark.parametrize("config", [None, "{not json"])
def test_a_folder_that_is_no_model_is_refused(tmp_path, monkeypatch, config):
    monkeypatch.setenv("RAWRAG_CACHE", str(tmp_path / "cache"))
    if config:
        (tmp_path / "config.json").write_text(config)
    with pytest.raises(ModelError, match=r"damaged" if config else r"no config\.json"):
        Memory(":memory:", embedder=tmp_path)


@pytest.mark.parametrize(
    "files", [{"cpu.max": "50000 100000\n"}, {"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}]
)
def test_a_containers_quota_limits_the_cores(tmp_path, files):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == 1
