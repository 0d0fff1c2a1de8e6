"""Poolings. Each takes the stage (0 at the input) and the window's side, and halves the map."""

import torch
from torch import Tensor, nn


def maximum(stage: int, window: int) -> nn.Module:
    return nn.MaxPool2d(window, 2)


def average(stage: int, window: int) -> nn.Module:
    return nn.AvgPool2d(window, 2)


def alternating(stage: int, window: int) -> nn.Module:
    return (maximum, average)[stage % 2](stage, window)


class AreaPool(nn.Module):
    """`AdaptiveAvgPool2d` as two matrix products, since ONNX has no adaptive pooling for sizes that do not divide."""

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.size = size

    def forward(self, maps: Tensor) -> Tensor:
        return _means(maps, self.size[0], int(maps.shape[2])) @ maps @ _means(maps, self.size[1], int(maps.shape[3])).T


def _means(like: Tensor, outputs: int, inputs: int) -> Tensor:
    """(outputs, inputs): each row averages the inputs that its output overlaps."""
    starts = torch.arange(outputs, device=like.device)[:, None] * inputs
    places = torch.arange(inputs, device=like.device) * outputs
    overlaps = ((places < starts + inputs) & (starts < places + outputs)).to(like.dtype)
    return overlaps / overlaps.sum(1, keepdim=True)
