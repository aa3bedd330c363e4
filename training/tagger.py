"""Trains the tagger: word vectors from the default embedder, read by an LSTM in both directions."""

import random
import re
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file
from tokenizers import Tokenizer
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, dropout

from rawrag.models import DEFAULT_EMBEDDER
from rawrag.models.hub import ModelFiles
from rawrag.models.int8 import REVISIONS
from rawrag.models.tagger import BUCKETS, KINDS, SHAPES, TAGS, encode, numbered
from rawrag.models.vectors import quantize
from training import examples

GIVEN, LEARNED, HIDDEN = 128, 16, 80  # dimensions: of the embedder's word vectors, of our own, and of each LSTM
EPOCHS, BATCH_WORDS, RATE = 8, 1500, 0.006
DROPOUT, WORD_DROPOUT, CARELESS = 0.25, 0.06, 0.15
TURN_WEIGHT = 0.5


def word_vectors() -> tuple[list[str], np.ndarray]:
    """The embedder's whole words, and their vectors' main components."""
    files = ModelFiles(DEFAULT_EMBEDDER, REVISIONS[DEFAULT_EMBEDDER])
    known = Tokenizer.from_file(str(files.path("tokenizer.json"))).get_vocab()
    words = sorted(word for word in known if re.fullmatch(r"[a-z]+|\d{1,4}|[!-~]|[“”«»…—]", word))
    table = load_file(files.path("model.safetensors"))["embeddings.word_embeddings.weight"][[known[w] for w in words]]
    table -= table.mean(axis=0)
    table = table @ np.linalg.eigh(table.T @ table)[1][:, -GIVEN:]
    table /= np.linalg.norm(table, axis=1, keepdims=True) / GIVEN**0.5 * 2
    return [*words, "\n"], np.concatenate([np.zeros((BUCKETS, GIVEN)), table, np.zeros((1, GIVEN))]).astype(np.float32)


class Network(nn.Module):
    def __init__(self, table: np.ndarray) -> None:
        super().__init__()
        self.given = torch.tensor(table)
        self.learned, self.shapes = nn.Embedding(len(table), LEARNED), nn.Embedding(SHAPES, LEARNED)
        nn.init.zeros_(self.learned.weight)
        nn.init.normal_(self.shapes.weight, std=0.3)
        self.lstms = nn.ModuleList(nn.LSTM(GIVEN + LEARNED, HIDDEN, batch_first=True) for _ in range(2))
        self.of_word, self.of_turn = nn.Linear(2 * HIDDEN, len(TAGS) + 1), nn.Linear(2 * HIDDEN, len(KINDS) + 1)

    def forward(self, words, shapes, real):
        words = torch.where(torch.rand(words.shape) < WORD_DROPOUT, torch.randint(BUCKETS, words.shape), words)
        inputs = dropout(torch.cat([self.given[words], self.learned(words) + self.shapes(shapes)], 2), DROPOUT)
        rows, steps = torch.arange(len(words))[:, None], torch.arange(words.shape[1])
        backwards = (real.sum(1, keepdim=True) - 1 - steps) % words.shape[1]  # the padding stays at the end
        states = [self.lstms[0](inputs)[0], self.lstms[1](inputs[rows, backwards])[0][rows, backwards]]
        states = torch.cat(states, 2)
        strongest = states.masked_fill(~real[..., None], -1).amax(1)
        return self.of_word(dropout(states, DROPOUT)), self.of_turn(dropout(strongest, DROPOUT))


def train(data: Path, left_out: int | None, folder: Path) -> None:
    torch.manual_seed(0)
    chance, (words, table) = random.Random(0), word_vectors()
    vocabulary, network = numbered(words), Network(table)
    batches = []
    for _ in range(EPOCHS):
        said = [
            _of_message(each, vocabulary, chance) for each in examples.messages(data, chance) if each.fold != left_out
        ]
        turns = [_of_turn(each, vocabulary, chance) for each in examples.turns(data, chance) if each.fold != left_out]
        epoch = [*_batches(said, BATCH_WORDS), *_batches(turns, BATCH_WORDS // 2)]
        batches += chance.sample(epoch, len(epoch))
    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=len(batches), pct_start=0.1)
    for numbers, shapes, labels in batches:
        real = numbers >= 0
        of_words, of_turns = network(numbers.clamp(0), shapes.clamp(0), real)
        loss = (
            known_loss(of_words, labels) * len(TAGS) if labels.ndim == 3 else TURN_WEIGHT * turn_loss(of_turns, labels)
        )
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(_graph(network, words), folder / "tagger.onnx")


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


def _of_message(said: examples.Said, vocabulary, chance):
    starts, words, shapes = encode(said.text, vocabulary)
    part = np.searchsorted(np.cumsum([len(text) for text, _ in said.parts])[:-1], starts, "right")
    labels = np.array([numbers_of(label) for _, label in said.parts], np.int8)[part]
    kept, shapes = _as_typed(words, shapes, vocabulary, chance)
    return words[kept], shapes[kept], labels[kept]


def _of_turn(turn: examples.Turn, vocabulary, chance):
    _, words, shapes = encode(turn.text[:800], vocabulary)
    kept, shapes = _as_typed(words, shapes, vocabulary, chance)
    if len(words) > 3 and words[-1] not in (vocabulary["."], vocabulary["?"]) and chance.random() < 0.5:
        words, shapes, kept = (
            np.append(words, vocabulary[chance.choice(".?")]),
            np.r_[1, shapes[1:], 0],
            np.r_[kept, True],
        )
    return words[kept], shapes[kept], np.array(turn_label(turn), np.int8)


def _as_typed(words, shapes, vocabulary, chance):
    """Now and then, without capitals or a last full stop."""
    kept = np.ones(len(words), bool)
    if chance.random() < CARELESS:
        shapes = shapes * (shapes == SHAPES - 1)
        kept[-1] = len(words) == 1 or words[-1] not in (vocabulary["."], vocabulary["?"])
    return kept, shapes


def _batches(encoded, most_words):
    encoded = sorted(encoded, key=lambda each: -len(each[0]))
    while encoded:
        count = max(most_words // len(encoded[0][0]), 1)
        batch, encoded = encoded[:count], encoded[count:]
        yield [nn.utils.rnn.pad_sequence(list(map(torch.tensor, each)), True, -1) for each in zip(*batch, strict=True)]


def _graph(network: Network, words: list[str]) -> onnx.ModelProto:
    own = {name: each.detach().numpy() for name, each in network.named_parameters()}

    order = np.arange(4 * HIDDEN).reshape(4, -1)[[0, 3, 1, 2]].ravel()  # ONNX has the gates in another order

    def gates(name):
        return np.stack([own[f"lstms.{side}.{name}_l0"][order] for side in "01"])

    table, scales = quantize(np.concatenate([network.given.numpy(), own["learned.weight"]], 1))
    constants = {
        "table": table,
        "scales": scales[:, None].astype(np.float32),
        "shape_table": np.pad(own["shapes.weight"], [(0, 0), (GIVEN, 0)]),
        "W": gates("weight_ih"),
        "R": gates("weight_hh"),
        "B": np.concatenate([gates("bias_ih"), gates("bias_hh")], 1),
        "sequence": np.array([-1, 1, GIVEN + LEARNED]),
        "rows": np.array([-1, 2 * HIDDEN]),
    } | {name: each for name, each in own.items() if name.startswith("of_")}
    steps = [
        ("Gather", "table words", "packed", {}),
        ("Cast", "packed", "unpacked", {"to": TensorProto.FLOAT}),
        ("Gather", "scales words", "scale", {}),
        ("Mul", "unpacked scale", "word", {}),
        ("Gather", "shape_table shapes", "shape", {}),
        ("Add", "word shape", "shaped", {}),
        ("Reshape", "shaped sequence", "inputs", {}),
        ("LSTM", "inputs W R B", "both", {"hidden_size": HIDDEN, "direction": "bidirectional"}),
        ("Reshape", "both rows", "states", {}),
        ("Gemm", "states of_word.weight of_word.bias", "each", {"transB": 1}),
        ("ReduceMax", "states", "strongest", {"axes": [0], "keepdims": 0}),
        ("MatMul", "of_turn.weight strongest", "product", {}),
        ("Add", "product of_turn.bias", "turn", {}),
    ]
    graph = helper.make_graph(
        [helper.make_node(kind, inputs.split(), [output], **options) for kind, inputs, output, options in steps],
        "tagger",
        [helper.make_tensor_value_info(name, TensorProto.INT64, ["words"]) for name in ("words", "shapes")],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("each", "turn")],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    helper.set_model_props(model, {"vocabulary": " ".join(words)})
    return model
