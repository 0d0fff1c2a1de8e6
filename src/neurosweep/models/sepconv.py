"""The separable-convolution network, and its twin with plain convolutions."""

from collections.abc import Callable

from torch import nn

from neurosweep.models.config import ModelConfig
from neurosweep.models.layers import Flatten, dropout, pooled


def sepconv(config: ModelConfig, size: tuple[int, int]) -> nn.Module:
    return _network(config, _separable)


def plainconv(config: ModelConfig, size: tuple[int, int]) -> nn.Module:
    return _network(config, nn.Conv2d)


def _separable(inputs: int, outputs: int, kernel: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, inputs, kernel, groups=inputs, bias=False), nn.Conv2d(inputs, outputs, 1))


def _network(config: ModelConfig, upper: Callable[[int, int, int], nn.Module]) -> nn.Module:
    convolutions = nn.Conv2d(config.channels, 16, 5), nn.Conv2d(16, 32, 5), upper(32, 64, 5), upper(64, 128, 5)
    pooling = config.pooling or "average"
    return nn.Sequential(
        *(pooled(layer, nn.ReLU(inplace=True), pooling, stage) for stage, layer in enumerate(convolutions)),
        nn.Sequential(Flatten(), dropout(config, 0.5), nn.LazyLinear(config.width or 256), nn.ReLU(inplace=True)),
    )
