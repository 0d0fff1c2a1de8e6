"""What a network costs."""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from neurosweep.models.config import ModelConfig
from neurosweep.models.network import build


def cost(config: ModelConfig, classes: int, size: tuple[int, int]) -> dict[str, int]:
    """Parameters, and the FLOPs of one image's convolutions and matrix products (a multiply-add counts as two)."""
    with torch.random.fork_rng(devices=[]):
        network = build(config, classes, size, load_weights=False).eval()
    # The counter does not see into the fused attention kernels of the CPU.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 1, *size))
    return {"parameters": sum(p.numel() for p in network.parameters()), "flops": counter.get_total_flops()}
