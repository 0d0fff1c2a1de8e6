"""How much memory a cell takes, and how many cells fit."""

import math
from collections.abc import Sequence
from functools import cache

from neurosweep.models.config import ModelConfig

PROCESS_BYTES = 10**9
"""A process that has loaded torch."""
# Weights, gradients, two moments and the best weights; capturing a step copies three of them.
_COPIES = 8
# Those saved for the backward pass, their gradients, and the pool of a captured step.
_PASSES = 3


def cell_bytes(model: ModelConfig, classes: int, size: tuple[int, int], batch: int) -> int:
    """An estimate. A pack that runs out of memory in spite of it is rerun cell by cell."""
    weights, activations = _measure(model, classes, size)
    return _COPIES * weights + _PASSES * batch * activations


def fitting(needs: Sequence[int], free: float) -> list[list[int]]:
    """Split cells, in order, into groups that fit in four fifths of the free bytes. A cell too large goes alone."""
    groups: list[list[int]] = []
    used = math.inf
    for index, need in enumerate(needs):
        if used + need > 0.8 * free:
            groups.append([])
            used = 0
        groups[-1].append(index)
        used += need
    return groups


@cache
def _measure(model: ModelConfig, classes: int, size: tuple[int, int]) -> tuple[int, int]:
    """The bytes of the weights, and of what one image's forward pass saves for the backward pass."""
    import torch

    from neurosweep.models.network import build

    with torch.random.fork_rng(devices=[]):
        network = build(model, classes, size, load_weights=False).eval()
    saved: list[torch.Tensor] = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: torch.empty(0)):
        network(torch.zeros(1, 1, *size))
    weights, activations = (
        {tensor.untyped_storage().data_ptr(): tensor.untyped_storage().nbytes() for tensor in tensors}
        for tensors in (network.parameters(), saved)
    )
    return sum(weights.values()), sum(size for address, size in activations.items() if address not in weights)
