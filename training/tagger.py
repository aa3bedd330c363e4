"""Trains the tagger: the default embedder's lower layers, cut down to a third of its work, and fine-tuned."""

import json
import random
from pathlib import Path

import numpy as np
import onnx
import torch
from tokenizers import Tokenizer
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, dropout
from transformers import AutoModel

from rawrag.models import DEFAULT_EMBEDDER, graph
from rawrag.models.hub import ModelFiles
from rawrag.models.int8 import REVISIONS
from rawrag.models.tagger import KINDS, TAGS, WINDOW, encode, windows
from training import examples

LAYERS, NEURONS, WORD_WIDTH = 3, 768, 256  # of the embedder's 6, 1,536 and 384
EPOCHS, BATCH_TOKENS, RATE = 3, 640, 3e-4
DROPOUT, MASKED, CARELESS, DICTATED = 0.1, 0.05, 0.15, 0.08
WARM_UP, TURN_WEIGHT = 0.08, 0.3
TRIED, MISTAKEN = 9000, 600  # ordinary messages in each epoch, and those of them that are trained on
TAG_WEIGHTS = torch.tensor([1.5, 1, 1.5, 0.5, 1])  # of the tagger's TAGS, and last of "pasted"


class Network(nn.Module):
    def __init__(self, sample: list[str]) -> None:
        """Keeps the neurons that do most for the sample."""
        super().__init__()
        files = ModelFiles(DEFAULT_EMBEDDER, REVISIONS[DEFAULT_EMBEDDER])
        files.path("model.safetensors")
        options = {"num_hidden_layers": LAYERS, "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
        self.encoder = AutoModel.from_pretrained(files.path("config.json").parent, add_pooling_layer=False, **options)
        self.tokenizer, order = _reordered(files.path("tokenizer.json"))
        table = self.encoder.embeddings.word_embeddings.weight.detach()[order]
        self.basis = torch.linalg.eigh(table.T @ table)[1][:, -WORD_WIDTH:]
        self.encoder.embeddings.word_embeddings = nn.Embedding.from_pretrained(table @ self.basis @ self.basis.T)
        self._prune(torch.tensor(encode(" ".join(sample), self.tokenizer)[1][: 64 * 48]).reshape(64, 48))
        width = self.encoder.config.hidden_size
        self.of_word, self.of_turn = nn.Linear(width, len(TAGS) + 1), nn.Linear(width, len(KINDS) + 1)

    def forward(self, ids):
        real = ids >= 0
        ids = torch.where(torch.rand(ids.shape) < MASKED, self.tokenizer.token_to_id("[MASK]"), ids.clamp(0))
        with torch.autocast("cpu", torch.bfloat16):
            states = dropout(self.encoder(ids, real).last_hidden_state.float(), DROPOUT)
        return self.of_word(states), self.of_turn((states * real[..., None]).sum(1) / real.sum(1, True))

    @torch.no_grad()
    def _prune(self, ids) -> None:
        layers, seen = self.encoder.encoder.layer, []
        hooks = [each.intermediate.register_forward_hook(lambda *call: seen.append(call[-1])) for each in layers]
        self.encoder(ids)
        for layer, hook, values in zip(layers, hooks, seen, strict=True):
            hook.remove()
            wide, narrow, values = layer.intermediate.dense, layer.output.dense, values.flatten(0, 1)
            kept, dropped = (values.std(0) * narrow.weight.norm(dim=0)).argsort(descending=True).split(NEURONS)
            narrow.bias += narrow.weight[:, dropped] @ values.mean(0)[dropped]
            wide.weight, wide.bias = nn.Parameter(wide.weight[kept]), nn.Parameter(wide.bias[kept])
            narrow.weight = nn.Parameter(narrow.weight[:, kept].contiguous())


def train(data: Path, left_out: int | None, folder: Path) -> None:
    torch.manual_seed(0)
    chance = random.Random(0)
    network = Network([each.text for each in chance.sample(examples.written_messages(data, chance), 400)])
    parameters = [each for each in network.parameters() if each.requires_grad]
    optimiser, mistaken = torch.optim.AdamW(parameters, RATE, fused=True), []
    epochs = EPOCHS + (left_out is None)  # the others only show the ranking what a tagger's mistakes look like
    for epoch in range(epochs):
        said, turns, ordinary = (
            [each for each in source if each.fold != left_out]
            for source in (examples.messages(data, chance), examples.turns(data, chance), examples.ordinary(data))
        )
        if epoch:
            mistaken = mistaken[: MISTAKEN // 2] + _most_mistaken(
                network, chance.sample(ordinary, min(len(ordinary), TRIED))
            )
        batches = [
            *_batches([window for each in said + mistaken for window in _of_message(each, network.tokenizer, chance)]),
            *_batches([_of_turn(each, network.tokenizer, chance) for each in turns]),
        ]
        for at, (ids, labels) in enumerate(chance.sample(batches, len(batches)), 1):
            done = (epoch + at / len(batches)) / epochs
            optimiser.param_groups[0]["lr"] = RATE * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
            of_words, of_turns = network(ids)
            optimiser.zero_grad()
            (_word_loss(of_words, labels) if labels.ndim == 3 else TURN_WEIGHT * turn_loss(of_turns, labels)).backward()
            nn.utils.clip_grad_norm_(parameters, 1)
            optimiser.step()
    _save(network, folder)


@torch.no_grad()
def _most_mistaken(network: Network, ordinary: list[examples.Said]) -> list[examples.Said]:
    """Those that it most takes for an instruction, or for pasted."""
    encoded = [(encode(each.text, network.tokenizer)[1][:WINDOW], [number]) for number, each in enumerate(ordinary)]
    scores = torch.zeros(len(ordinary))
    for ids, numbers in _batches(encoded):
        logits = network(ids)[0][..., [0, -1]].amax(2).masked_fill(ids < 0, -10)
        scores[numbers[:, 0]] = logits.topk(min(8, ids.shape[1])).values.mean(1)
    return [ordinary[number] for number in scores.topk(MISTAKEN).indices]


def known_loss(logits, labels):
    """A label of -1 isn't known."""
    return binary_cross_entropy_with_logits(logits[labels >= 0], labels[labels >= 0].float()).nan_to_num()


def turn_loss(logits, labels):
    """A turn may be of any of the kinds that its label allows."""
    allowed = logits[:, :-1].log_softmax(1).masked_fill(labels[:, :-1] == 0, -1e4)
    return known_loss(logits[:, -1], labels[:, -1]) - allowed.logsumexp(1).mean()


def numbers_of(label: str) -> list[int]:
    return ["?01".index(character) - 1 for character in label]


def turn_label(turn: examples.Turn) -> list[int]:
    return [*(int(kind in turn.kinds) for kind in KINDS), -1 if turn.leans is None else int(turn.leans)]


def _word_loss(logits, labels):
    weights = (labels >= 0) * TAG_WEIGHTS
    return (
        binary_cross_entropy_with_logits(logits, labels.clamp(0).float(), weights, reduction="sum") / BATCH_TOKENS / 2
    )


def _reordered(file: Path) -> tuple[Tokenizer, list[int]]:
    """With "[UNK]", the pieces of words and the letters of other scripts last, so that a number tells them apart."""
    settings = json.loads(file.read_bytes())
    known = settings["model"]["vocab"]

    def rank(token: str) -> int:
        return 1 if token == "[UNK]" else 2 * (token.startswith("##") or (token.isalpha() and not token.isascii()))

    tokens = sorted((token for token in known if not token.startswith("[unused")), key=rank)
    vocabulary = settings["model"]["vocab"] = {token: number for number, token in enumerate(tokens)}
    for name, special in settings["post_processor"]["special_tokens"].items():
        special["ids"] = [vocabulary[name]]
    settings |= {"added_tokens": [], "padding": None, "truncation": None}
    return Tokenizer.from_str(json.dumps(settings)), [known[token] for token in tokens]


def _of_message(said: examples.Said, tokenizer: Tokenizer, chance: random.Random):
    starts, ids = encode(said.text, tokenizer)
    part = np.searchsorted(np.cumsum([len(text) for text, _ in said.parts])[:-1], starts, "right")
    labels = np.array([numbers_of(label) for _, label in said.parts], np.int8)[part]
    labels[[0, -1]] = -1
    kept = _as_typed(ids, tokenizer, chance)
    return [(ids[kept][each], labels[kept][each]) for each in windows(np.count_nonzero(kept))]


def _of_turn(turn: examples.Turn, tokenizer: Tokenizer, chance: random.Random):
    ending = chance.choice(".?") * (turn.text[-1:].isalnum() and turn.text.count(" ") > 2 and chance.random() < 0.5)
    _, ids = encode(turn.text[:800] + ending, tokenizer)
    return ids[_as_typed(ids, tokenizer, chance)], np.array(turn_label(turn), np.int8)


def _as_typed(ids, tokenizer: Tokenizer, chance: random.Random):
    """Which tokens stay: now and then the last full stop goes, or all of the punctuation."""
    kept, draw = ~np.isin(ids, [tokenizer.token_to_id(mark) for mark in ".?,"]), chance.random()
    if draw > DICTATED:
        kept[: -2 if draw < DICTATED + CARELESS else None] = True
    return kept


def _batches(encoded):
    """Of like length, but mixed in kind."""
    encoded = sorted(random.Random(len(encoded)).sample(encoded, len(encoded)), key=lambda each: -len(each[0]))
    while encoded:
        count = max(BATCH_TOKENS // len(encoded[0][0]), 1)
        batch, encoded = encoded[:count], encoded[count:]
        yield [nn.utils.rnn.pad_sequence(list(map(torch.tensor, each)), True, -1) for each in zip(*batch, strict=True)]


class _Graph(graph.Graph):
    def words(self) -> str:
        return self.op("MatMul", super().words(), self.tensor("basis").T)

    def head(self, state: graph.Normed, head: str) -> list[str]:
        inputs = {"of_word": state.full, "of_turn": self.op("ReduceMean", state.full, axes=[1], keepdims=0)}
        products = {name: self.op("MatMul", each, self.tensor(f"{name}.weight").T) for name, each in inputs.items()}
        return [self.op("Add", each, self.tensor(f"{name}.bias")) for name, each in products.items()]


def _save(network: Network, folder: Path) -> None:
    """With 7-bit weights, which are safe on every processor."""
    tensors = {name.removeprefix("encoder."): each.numpy() for name, each in network.state_dict().items()}
    tensors["basis"] = network.basis.numpy()
    tensors["embeddings.word_embeddings.weight"] = tensors["embeddings.word_embeddings.weight"] @ tensors["basis"]
    tensors["embeddings.position_embeddings.weight"] = tensors["embeddings.position_embeddings.weight"][:256]
    config = network.encoder.config.to_dict()
    peaks = graph.peaks_of(_Graph(tensors, config, [], 7), "", 0, network.tokenizer)
    folder.mkdir(parents=True, exist_ok=True)
    network.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    onnx.save(_Graph(tensors, config, peaks, 7).model("", 0), folder / "tagger.onnx")
