"""Four convolutions with ELU, and max and average pooling in turn."""

from torch import nn

from neurosweep.models.config import ModelConfig
from neurosweep.models.layers import Flatten, dropout, pooled


def altpool(config: ModelConfig, size: tuple[int, int]) -> nn.Module:
    convolutions = nn.Conv2d(config.channels, 16, 3), nn.Conv2d(16, 32, 3), nn.Conv2d(32, 64, 3)
    pooling = config.pooling or "alternating"
    return nn.Sequential(
        *(pooled(layer, nn.ELU(inplace=True), pooling, stage) for stage, layer in enumerate(convolutions)),
        nn.Sequential(nn.Conv2d(64, 128, 5), nn.ELU(inplace=True)),
        nn.Sequential(Flatten(), nn.Dropout(0.05), nn.LazyLinear(config.width or 512), nn.ELU(), dropout(config, 0.2)),
    )
