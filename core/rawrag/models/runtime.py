"""Opens ONNX Runtime sessions."""

import os
from pathlib import Path
from typing import Any


def open_session(model: Path | bytes) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # on by default, and read when the library loads
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # no pool to spin or to hang after a fork; batches run side by side instead
    options.add_session_config_entry("session.x64quantprecision", "1")  # no overflow on processors without VNNI
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
