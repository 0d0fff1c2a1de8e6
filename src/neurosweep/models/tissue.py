"""Features without parameters: coarse maps of how much fluid and grey matter a skull-stripped T1 slice shows."""

import torch
from torch import Tensor, nn

from neurosweep.models.config import ModelConfig
from neurosweep.models.pixels import pixels

# Where the two tissues lie, and how widely, as shares of the slice's intensity-weighted mean.
_LEVELS, _SPREAD = (0.25, 0.85), 0.15


class TissueMaps(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        """(N, 1, H, W) to (N, 2, H, W). Neither the scanner's gain nor standardising the input changes them."""
        images = images - images.amin((2, 3), keepdim=True)
        level = images.square().sum((2, 3), keepdim=True) / (images.sum((2, 3), keepdim=True) + 1e-6)
        relative = images / (level + 1e-6)
        return torch.cat([torch.exp(-0.5 * ((relative - centre) / _SPREAD) ** 2) for centre in _LEVELS], 1)


def tissue(config: ModelConfig, size: tuple[int, int]) -> nn.Module:
    return nn.Sequential(TissueMaps(), *pixels(config, size).children())
