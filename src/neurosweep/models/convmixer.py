"""CAD-ALZ's ConvMixer (after Trockman and Kolter, 2022), by equations 2 to 5 of its paper."""

from torch import Tensor, nn

from neurosweep.models.config import ModelConfig
from neurosweep.models.layers import dropout

_PATCH, _DEPTH = 7, 8


class MixerBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.depthwise = _activated(nn.Conv2d(width, width, 3, padding=1, groups=width))
        self.pointwise = _activated(nn.Conv2d(width, width, 1))

    def forward(self, maps: Tensor) -> Tensor:
        return self.pointwise(maps + self.depthwise(maps))


def convmixer(config: ModelConfig, size: tuple[int, int]) -> nn.Module:
    width = config.width or 480
    return nn.Sequential(
        _activated(nn.Conv2d(config.channels, width, _PATCH, _PATCH)),
        *(MixerBlock(width) for _ in range(_DEPTH)),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        dropout(config),
    )


def _activated(convolution: nn.Conv2d) -> nn.Module:
    return nn.Sequential(convolution, nn.GELU(), nn.BatchNorm2d(convolution.out_channels))
