"""Builds an int8 ONNX graph of a BERT-family model from its safetensors weights."""

import json
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx  # also teaches NumPy bfloat16, in which some weights come
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from rawrag.models.hub import ModelFiles
from rawrag.models.runtime import PROBE_SIZE, open_session
from rawrag.models.vectors import quantize

Array = NDArray[Any]
FUSED = "com.microsoft"
USUAL_PEAK = 4  # channels that reach further are damped


def build(files: ModelFiles, folder: Path) -> bool:
    """Writes the graph and what goes with it. False if the model isn't one that this graph can express."""
    config = files.json("config.json")
    if config.get("model_type") not in ("bert", "xlm-roberta") or config.get("hidden_act") != "gelu":
        return False
    if config.get("position_embedding_type", "absolute") != "absolute" or not (head := _head(files, config)):
        return False
    tokenizer, weights = files.path("tokenizer.json"), files.path("model.safetensors")
    if not tokenizer or not weights:
        return False
    first_position = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
    limits = [
        config["max_position_embeddings"] - first_position,
        files.json("sentence_bert_config.json").get("max_seq_length"),
        files.json("tokenizer_config.json").get("model_max_length"),
    ]
    spec = {
        "head": head,
        "max_tokens": min(filter(None, limits)),
        "prompts": files.json("config_sentence_transformers.json").get("prompts") or {},
    }
    tensors = {key.removeprefix("bert.").removeprefix("roberta."): value for key, value in load_file(weights).items()}
    peaks = peaks_of(Graph(tensors, config, [], 7), head, first_position, Tokenizer.from_file(str(tokenizer)))
    for bits in (7, 8):  # a cache may be built on one machine and used on another
        onnx.save(Graph(tensors, config, peaks, bits).model(head, first_position), folder / f"model-{bits}.onnx")
    onnx.save(_probe(), folder / "probe.onnx")
    shutil.copyfile(tokenizer, folder / "tokenizer.json")
    (folder / "spec.json").write_text(json.dumps(spec))
    return True


def _head(files: ModelFiles, config: dict[str, Any]) -> str | None:
    """What follows the encoder: "score" for a cross-encoder, "mean" or "cls" pooling for an embedder."""
    if config.get("architectures") == ["BertForSequenceClassification"]:
        return "score" if len(config.get("id2label", ())) == 1 else None
    modules = {module["type"].rpartition(".")[2]: module["path"] for module in files.json("modules.json")}
    if modules.keys() - {"Transformer", "Pooling", "Normalize"}:
        return None
    if "Pooling" not in modules:
        return "mean"
    pooling = files.json(f"{modules['Pooling']}/config.json")
    modes = [value if key == "pooling_mode" else key for key, value in pooling.items() if "_mode" in key and value]
    known = {"mean": "mean", "pooling_mode_mean_tokens": "mean", "cls": "cls", "pooling_mode_cls_token": "cls"}
    return known.get(str(modes[0])) if len(modes) == 1 and pooling.get("include_prompt", True) else None


def peaks_of(graph: "Graph", head: str, first_position: int, tokenizer: Tokenizer) -> list[Array]:
    """How large each channel gets wherever the graph damps. The special tokens and punctuation set these peaks."""
    model = graph.model(head, first_position)
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, graph.damped_values))
    tokenizer.no_padding()
    sample = tokenizer.encode("Hello. Is it 5, or not?")
    inputs = {"ids": np.array([sample.ids], np.int64), "types": np.array([sample.type_ids], np.int64)}
    values = open_session(model.SerializeToString()).run(graph.damped_values, inputs)
    return [np.abs(value[0]).max(axis=0) for value in values]


def _probe() -> onnx.ModelProto:
    """A product by the largest int8 weights."""
    graph = Graph({}, {}, [], 8)
    product = graph.op("MatMulInteger", "values", np.full((PROBE_SIZE, PROBE_SIZE), 127, np.int8))
    values = helper.make_tensor_value_info("values", onnx.TensorProto.UINT8, [PROBE_SIZE, PROBE_SIZE])
    return graph.finished([values], [helper.make_tensor_value_info(product, onnx.TensorProto.INT32, None)])


class Normed(NamedTuple):
    """A layer norm's output, before and after its gain and shift."""

    plain: str
    full: str
    gain: Array
    shift: Array


class Graph:
    """Takes batches of equally long sequences, so it needs neither padding nor a mask."""

    def __init__(self, tensors: dict[str, Array], config: dict[str, Any], peaks: list[Array], bits: int) -> None:
        self.tensors, self.config, self.peaks, self.bits = tensors, config, peaks, bits
        self.damped_values: list[str] = []
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def model(self, head: str, first_position: int) -> onnx.ModelProto:
        state = self.embeddings(first_position)
        for layer in range(self.config["num_hidden_layers"]):
            state = self.layer(state, f"encoder.layer.{layer}")
        inputs = [
            helper.make_tensor_value_info(name, onnx.TensorProto.INT64, ["batch", "tokens"])
            for name in ("ids", "types")
        ]
        outputs = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in self.head(state, head)]
        return self.finished(inputs, outputs)

    def head(self, state: Normed, head: str) -> list[str]:
        if head == "mean":
            output = self.op("ReduceMean", state.full, axes=[1], keepdims=0)
        else:
            output = self.op("Gather", state.full, np.array(0, np.int64), axis=1)
        if head == "score":
            pooled = self.op("Tanh", self.op("Gemm", output, *self.parameters("pooler.dense"), transB=1))
            output = self.op("Gemm", pooled, *self.parameters("classifier"), transB=1)
        return [output]

    def finished(self, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]) -> onnx.ModelProto:
        return helper.make_model(
            helper.make_graph(self.nodes, "encoder", inputs, outputs, self.constants),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)],
            ir_version=9,
        )

    def words(self) -> str:
        table, scales = quantize(self.tensor("embeddings.word_embeddings.weight"))
        words = self.op("Cast", self.op("Gather", table, "ids"), to=onnx.TensorProto.FLOAT)
        return self.op("Mul", words, self.op("Gather", scales[:, None], "ids"))

    def embeddings(self, first_position: int) -> Normed:
        types = self.op("Gather", self.tensor("embeddings.token_type_embeddings.weight"), "types")
        positions = self.tensor("embeddings.position_embeddings.weight")[first_position:]
        positions_used = self.op("Slice", positions, np.array([0], np.int64), self.op("Shape", "ids", start=1))
        return self.norm(self.op("Add", self.words(), types), positions_used, "embeddings.LayerNorm")

    def layer(self, state: Normed, name: str) -> Normed:
        parts = [self.after(state, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        weights, scales = quantize(np.concatenate([weight for weight, _ in parts]), self.bits)
        values, scale, zero = self.ops("DynamicQuantizeLinear", state.plain, outputs=3)
        attended = self.op(
            "QAttention",
            *(values, weights.T, np.concatenate([bias for _, bias in parts]), scale, scales, "", zero),
            domain=FUSED,
            num_heads=self.config["num_attention_heads"],
        )
        attended = self.linear(attended, *self.parameters(f"{name}.attention.output.dense"))
        state = self.norm(attended, state.full, f"{name}.attention.output.LayerNorm")
        wide = self.linear(state.plain, *self.after(state, f"{name}.intermediate.dense"))
        narrow = self.narrow(self.op("Gelu", wide, domain=FUSED), f"{name}.output.dense")
        return self.norm(narrow, state.full, f"{name}.output.LayerNorm")

    def norm(self, value: str, residual: str, name: str) -> Normed:
        # Spelled out, because ONNX Runtime's own layer norm took a third of the whole model's time.
        total = self.op("Add", value, residual)
        centred = self.op("Sub", total, self.op("ReduceMean", total, axes=[-1]))
        unit = self.op("LpNormalization", centred, axis=-1)
        gain, shift = self.parameters(name)
        root = len(gain) ** 0.5  # from length 1 to variance 1
        damped, factors = self.damped(unit, root)
        return Normed(damped, self.op("Add", self.op("Mul", unit, gain * root), shift), gain / factors, shift)

    def narrow(self, value: str, name: str) -> str:
        """Scales each token by its own peak first, or the special tokens would leave the others few int8 steps."""
        value, factors = self.damped(value)
        weight, bias = self.parameters(name)
        peak = self.op("Add", self.op("ReduceMax", value, axes=[-1]), np.ones(1, np.float32))
        product = self.linear(self.op("Mul", value, self.op("Reciprocal", peak)), weight / factors, "")
        return self.op("Add", self.op("Mul", product, peak), bias)

    def damped(self, value: str, scale: float = 1) -> tuple[str, Array]:
        """Shrinks the few huge channels, which would set the int8 scale for all. The next weights make up for it."""
        peaks = self.peaks[len(self.damped_values)] if self.peaks else np.zeros(1, np.float32)
        self.damped_values.append(value)
        factors = np.sqrt(USUAL_PEAK / (scale * peaks).clip(USUAL_PEAK))
        return self.op("Mul", value, scale * factors), factors

    def after(self, state: Normed, name: str) -> tuple[Array, Array]:
        """A layer's parameters with the norm's gain and shift folded in."""
        weight, bias = self.parameters(name)
        return weight * state.gain, bias + weight @ state.shift

    def linear(self, value: str, weight: Array, bias: Array | str) -> str:
        weights, scales = quantize(weight, self.bits)
        return self.op("DynamicQuantizeMatMul", value, weights.T, scales, "", bias, domain=FUSED)

    def parameters(self, name: str) -> tuple[Array, Array]:
        return self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")

    def tensor(self, name: str) -> Array:
        return self.tensors[name].astype(np.float32)

    def op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        return self.ops(kind, *inputs, outputs=1, **attributes)[0]

    def ops(self, kind: str, *inputs: str | Array, outputs: int, **attributes: Any) -> list[str]:
        names = [f"{kind}_{len(self.nodes)}_{number}" for number in range(outputs)]
        sources = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(kind, sources, names, **attributes))
        return names

    def constant(self, value: Array) -> str:
        self.constants.append(numpy_helper.from_array(value, f"constant_{len(self.constants)}"))
        return self.constants[-1].name
