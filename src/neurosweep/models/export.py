"""Export to ONNX, so that predicting needs no torch."""

import copy
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import nn

from neurosweep.errors import UserError
from neurosweep.files import atomic
from neurosweep.models.network import Network
from neurosweep.models.pooling import AreaPool
from neurosweep.models.runtime import OUTPUTS, Runner, onnx_runner

_TOLERANCE = 1e-3


def export_onnx(network: Network, size: tuple[int, int], path: Path) -> None:
    """Write a graph from `images` (N, 1, H, W) to `logits` and `features`, if ONNX Runtime agrees with torch."""
    model = copy.deepcopy(network).cpu().eval()
    for name, layer in list(model.named_modules()):
        sides = tuple(np.full(2, layer.output_size if type(layer) is nn.AdaptiveAvgPool2d else 1).tolist())
        if all(sides) and sides != (1, 1):
            model.set_submodule(name, AreaPool(sides))
    model.forward = model.embed  # type: ignore[method-assign, assignment]
    axes = {name: {0: "slices"} for name in ["images", *OUTPUTS]}
    with atomic(path) as scratch, warnings.catch_warnings(action="ignore"):
        try:
            # The tracing exporter is deprecated, but takes a sixth of the newer one's time or less.
            example = (torch.zeros(2, 1, *size),)
            torch.onnx.export(
                model, example, scratch, input_names=["images"], output_names=OUTPUTS, dynamic_axes=axes, dynamo=False
            )
        except RuntimeError as error:
            cause = str(error).splitlines()[0].partition(" Please")[0]
            raise UserError(f"This network cannot be exported to ONNX, so it could not be served: {cause}") from error
        if not agrees(copy.deepcopy(network).cpu().eval(), onnx_runner(scratch), size):
            raise UserError(
                "ONNX Runtime and torch give different logits or features for this network, so it was not exported. "
                "Its weights must be finite, and its forward must not branch on values or on the batch size."
            )


def agrees(network: Network, runner: Runner, size: tuple[int, int]) -> bool:
    """On another batch size than the traced one, which shows up a graph that fixed it."""
    images = np.random.default_rng(0).random((3, 1, *size), np.float32)
    return all(
        found.shape == wanted.shape and np.allclose(found, wanted, 0, _TOLERANCE * max(1.0, abs(wanted).max()))
        for found, wanted in zip(runner(images), network.embed_array(images), strict=True)
    )
