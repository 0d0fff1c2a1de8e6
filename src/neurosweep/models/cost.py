"""What a network costs."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from neurosweep.errors import UserError
from neurosweep.imaging.preprocess import naming
from neurosweep.models.config import ARCHITECTURES, ModelConfig, check_architecture
from neurosweep.models.export import export_onnx
from neurosweep.models.network import Network, build
from neurosweep.progress import log


def cost(config: ModelConfig, classes: int, size: tuple[int, int]) -> dict[str, int]:
    """Parameters, and the FLOPs of one image's convolutions and matrix products (a multiply-add counts as two)."""
    return _count(_blank(config, classes, size), size)


def try_models(
    models: Iterable[ModelConfig], classes: int, size: tuple[int, int], *, export: bool = False
) -> tuple[dict[ModelConfig, tuple[int, int]], dict[ModelConfig, str]]:
    """Build each network once: the parameters and FLOPs of those that work, and the errors of the others.

    A wrong name, size or weights file is raised, as is a network that cannot be exported, or the error of them all.
    """
    costs, errors = {}, {}
    for model in dict.fromkeys(models):
        try:
            network = build(model, classes, size).eval()
            costs[model] = sum(p.numel() for p in network.parameters()), _count(network, size)["flops"]
        except UserError:
            raise
        except Exception as error:  # A user's own module can raise anything.
            errors[model] = f"{type(error).__name__}: {error}"
        if export and model in costs and (model.from_library or model.callables()):
            with tempfile.TemporaryDirectory() as scratch, naming(model.architecture):
                export_onnx(network, size, Path(scratch, "trial.onnx"))
    if not costs:
        raise UserError(f"{model.architecture} cannot be built. {errors[model]}")
    return costs, errors


def survey(names: list[str], classes: int, size: tuple[int, int]) -> list[dict[str, Any]]:
    """Cost and number of blocks for each built-in architecture (None where `size` is too small) and for `names`."""
    rows = []
    for name in dict.fromkeys([*ARCHITECTURES.entries, *map(check_architecture, names)]):
        row: dict[str, Any] = {"architecture": name, "parameters": None, "flops": None, "blocks": None}
        try:
            network = _blank(ModelConfig(architecture=name), classes, size)
            row |= _count(network, size) | {"blocks": len(network.blocks())}
        except UserError as error:
            if name in names:
                raise
            log.warning("%s", error)
        rows.append(row)
    return rows


def _blank(config: ModelConfig, classes: int, size: tuple[int, int]) -> Network:
    with torch.random.fork_rng(devices=[]):
        return build(config, classes, size, load_weights=False).eval()


def _count(network: Network, size: tuple[int, int]) -> dict[str, int]:
    # The counter does not see into the fused attention kernels of the CPU.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 1, *size))
    return {"parameters": sum(p.numel() for p in network.parameters()), "flops": counter.get_total_flops()}
