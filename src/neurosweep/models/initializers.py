"""Keras's initializers. torch's namesakes do not truncate, and count a depthwise kernel's fans the other way round."""

import math
from collections.abc import Callable

from torch import Tensor, nn

# The standard deviation of a unit normal cut off at ±2.
_TRUNCATED_STD = 0.8796256610342398


def glorot_normal(weight: Tensor, fan_in: int, fan_out: int) -> None:
    _normal(weight, 2 / (fan_in + fan_out))


def glorot_uniform(weight: Tensor, fan_in: int, fan_out: int) -> None:
    _uniform(weight, 2 / (fan_in + fan_out))


def he_normal(weight: Tensor, fan_in: int, fan_out: int) -> None:
    _normal(weight, 2 / fan_in)


def he_uniform(weight: Tensor, fan_in: int, fan_out: int) -> None:
    _uniform(weight, 2 / fan_in)


def initialize(module: nn.Module, initializer: Callable[[Tensor, int, int], None]) -> None:
    """Draw every convolution and dense kernel in `module` anew, and zero their biases."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            initializer(layer.weight.data, *_fans(layer))
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def _fans(layer: nn.Conv2d | nn.Linear) -> tuple[int, int]:
    outputs, inputs, *kernel = layer.weight.shape
    if isinstance(layer, nn.Conv2d) and layer.groups == layer.in_channels > 1:
        # Keras stores a depthwise kernel as (k, k, channels, multiplier), and reads the fans from that shape.
        inputs, outputs = layer.groups, outputs // layer.groups
    return inputs * math.prod(kernel), outputs * math.prod(kernel)


def _normal(weight: Tensor, variance: float) -> None:
    std = math.sqrt(variance) / _TRUNCATED_STD
    nn.init.trunc_normal_(weight, std=std, a=-2 * std, b=2 * std)


def _uniform(weight: Tensor, variance: float) -> None:
    limit = math.sqrt(3 * variance)
    nn.init.uniform_(weight, -limit, limit)
