"""What a network costs."""

import logging
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from neurosweep.errors import UserError
from neurosweep.models.config import ARCHITECTURES, ModelConfig, check_architecture
from neurosweep.models.network import Network, build

log = logging.getLogger(__name__)


def cost(config: ModelConfig, classes: int, size: tuple[int, int]) -> dict[str, int]:
    """Parameters, and the FLOPs of one image's convolutions and matrix products (a multiply-add counts as two)."""
    return _count(_blank(config, classes, size), size)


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
