"""The linear baseline's features: the image itself, averaged down."""

from torch import nn

from neurosweep.models.config import ModelConfig
from neurosweep.models.layers import dropout
from neurosweep.models.pooling import AreaPool

_SIDE = 24


def pixels(config: ModelConfig, size: tuple[int, int]) -> nn.Module:
    return nn.Sequential(AreaPool((min(size[0], _SIDE), min(size[1], _SIDE))), nn.Flatten(), dropout(config))
