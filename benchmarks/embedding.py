"""How near embedding comes to what this processor's int8 arithmetic allows.

python -m benchmarks.embedding --data DIR
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from benchmarks import histories
from rawrag import Memory
from rawrag.models.cores import usable_cores
from rawrag.models.runtime import open_session

LAYERS, WIDTH, INNER = 6, 384, 1536
PRODUCTS_PER_TOKEN = LAYERS * (4 * WIDTH * WIDTH + 2 * WIDTH * INNER)  # the int8 ones; attention itself is in floats
ROWS, REPEATS = 384, 4000


def products_per_second():
    """Of one bare int8 matrix product in the model's shape, on every core, with everything in the cache."""
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["values", "weights"], ["product"])],
        "product",
        [helper.make_tensor_value_info("values", TensorProto.UINT8, [ROWS, INNER])],
        [helper.make_tensor_value_info("product", TensorProto.INT32, [ROWS, WIDTH])],
        [numpy_helper.from_array(np.ones((INNER, WIDTH), np.int8), "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    session, values = open_session(model.SerializeToString()), {"values": np.ones((ROWS, INNER), np.uint8)}
    started = time.perf_counter()
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(lambda _: session.run(None, values)[0].shape, range(REPEATS)))
    return REPEATS * ROWS * INNER * WIDTH / (time.perf_counter() - started)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path, required=True)
messages = histories.in_order(histories.read(parser.parse_args().data, "beam")[-1])
with Memory(":memory:") as memory:
    memory.add(messages, user_id="u1", embed=False)
    started = time.perf_counter()
    memory.embed_pending()
    seconds = time.perf_counter() - started
    words = (word for message in messages for word in message["content"].split())
    tokens = sum(len(memory.indexer.tokenizer.encode(word, add_special_tokens=False)) for word in words)
limit = (rate := products_per_second()) / PRODUCTS_PER_TOKEN
print(f"{rate / 1e9:.0f} billion int8 products a second, at {PRODUCTS_PER_TOKEN / 1e6:.1f} million for each token")
print(f"The limit is {limit:,.0f} tokens a second. We embed {tokens / seconds:,.0f}: {tokens / seconds / limit:.0%}.")
