"""Opens ONNX Runtime sessions."""

import os
from pathlib import Path
from typing import Any

import numpy as np

PROBE_SIZE = 64


def open_session(model: Path | bytes) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # on by default, and read when the library loads
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # no pool to spin or to hang after a fork; batches run side by side instead
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def weight_bits(probe: Path) -> int:
    """Seven where the processor clips the products of 8-bit weights, as x86 ones without VNNI do."""
    largest = np.full((PROBE_SIZE, PROBE_SIZE), 255, np.uint8)
    return 8 if (open_session(probe).run(None, {"values": largest})[0] == 255 * 127 * PROBE_SIZE).all() else 7
