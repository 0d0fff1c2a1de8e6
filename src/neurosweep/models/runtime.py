"""Opening a stored network without torch."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save

from neurosweep.files import atomic, read_json

UNKNOWN = "unknown"
"""The mark of weights whose training data is not known."""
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


def seen_by(weights: Path) -> set[str]:
    """The marks of the images that a weights file has learned from. A bundle of format 1 has them beside it."""
    if weights.suffix == ".safetensors" and (marks := weights_metadata(weights).get("seen")):
        return set(marks.split())
    beside = weights.with_name("seen.json")
    return set(read_json(beside)) if weights.name.startswith("member-") and beside.exists() else {UNKNOWN}


def copy_weights(source: Path, target: Path, seen: Iterable[str]) -> None:
    """The copy's only metadata is whom it has seen, since several entries are written in no fixed order."""
    with atomic(target) as scratch:
        scratch.write_bytes(save(load_file(source), {"seen": " ".join(sorted(seen))}))


def read_weight_bytes(path: Path) -> bytes:
    weights_metadata(path)
    return path.read_bytes()
