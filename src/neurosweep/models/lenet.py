"""LeNet-5 (LeCun et al., 1998), at any image size."""

from torch import nn

from neurosweep.models.config import ModelConfig
from neurosweep.models.layers import Flatten, dropout, pooled


def lenet(config: ModelConfig, size: tuple[int, int]) -> nn.Module:
    return around(nn.Conv2d(config.channels, 6, 5), nn.Conv2d(6, 16, 5), config, config.width or 120)


def around(first: nn.Module, second: nn.Module, config: ModelConfig, width: int = 120) -> nn.Sequential:
    """LeNet with these two convolutions."""
    pooling = config.pooling or "average"
    return nn.Sequential(
        pooled(first, nn.Tanh(), pooling, 0),
        pooled(second, nn.Tanh(), pooling, 1),
        nn.Sequential(Flatten(), nn.LazyLinear(width), nn.Tanh(), nn.Linear(width, 84), nn.Tanh(), dropout(config)),
    )
