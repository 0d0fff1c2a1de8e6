"""Export to ONNX, so that predicting needs no torch."""

import copy
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from neurosweep.errors import UserError
from neurosweep.files import atomic
from neurosweep.models.network import Network

_TOLERANCE = 1e-3


class _Embedding(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.network.embed(images)


def export_onnx(network: Network, size: tuple[int, int], path: Path) -> None:
    """Write a graph from `images` (N, 1, H, W) to `logits` and `features`, if ONNX Runtime agrees with torch."""
    model = _Embedding(copy.deepcopy(network)).cpu().eval()
    images = torch.rand(3, 1, *size, generator=torch.Generator().manual_seed(0))
    outputs = ["logits", "features"]
    with atomic(path) as scratch, warnings.catch_warnings(action="ignore"):
        try:
            # The tracing exporter takes a fraction of the time of the newer one, and needs no further package.
            torch.onnx.export(
                model,
                (images[:2],),
                str(scratch),
                input_names=["images"],
                output_names=outputs,
                dynamic_axes={name: {0: "slices"} for name in ["images", *outputs]},
                opset_version=18,
                dynamo=False,
            )
        except RuntimeError as error:
            raise UserError(f"This network cannot be exported to ONNX: {str(error).splitlines()[0]}") from error
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(str(scratch), options, providers=["CPUExecutionProvider"])
        # Another batch size than the traced one shows up a graph that fixed it.
        with torch.no_grad():
            for name, found, wanted in zip(
                outputs, session.run(outputs, {"images": images.numpy()}), model(images), strict=True
            ):
                limit = _TOLERANCE * max(1.0, float(wanted.abs().max()))
                if found.shape != wanted.shape or not np.allclose(found, wanted.numpy(), rtol=0, atol=limit):
                    raise UserError(
                        f"ONNX Runtime and torch give different {name} for this network, so it was not exported. "
                        "Its weights must be finite, and its forward must not branch on values or on the batch size."
                    )
