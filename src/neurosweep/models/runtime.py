"""Opening a stored network without torch."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors import safe_open

OUTPUTS = ["logits", "features"]
Runner = Callable[[np.ndarray], list[np.ndarray]]
"""From float32 images (N, 1, H, W) to `OUTPUTS`."""


def onnx_runner(path: Path, threads: int = 1) -> Runner:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # An idle member's threads would otherwise spin on the cores that the next member needs.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda images: session.run(OUTPUTS, {"images": images})


def weights_metadata(path: Path) -> dict[str, str]:
    """Reading it also checks that the file is whole."""
    with safe_open(path, "numpy") as stored:
        return stored.metadata() or {}


def read_weight_bytes(path: Path) -> bytes:
    weights_metadata(path)
    return path.read_bytes()
