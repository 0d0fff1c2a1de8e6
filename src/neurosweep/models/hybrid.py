"""LeNet and AlexNet side by side, with each convolution split into 1×1, 3×3 and 5×5 branches."""

import torch
from torch import Tensor, nn

from neurosweep.models import lenet
from neurosweep.models.config import ModelConfig
from neurosweep.models.layers import Flatten, dropout, pooled


class Branches(nn.Module):
    """Three convolutions, concatenated. The published counts hold only if each reads one branch's width."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.inputs = inputs
        self.branches = nn.ModuleList(nn.Conv2d(inputs, outputs, k, stride, k // 2) for k in (1, 3, 5))

    def forward(self, maps: Tensor) -> Tensor:
        parts = [maps] * 3 if maps.shape[1] == self.inputs else maps.chunk(3, 1)
        return torch.cat([branch(part) for branch, part in zip(self.branches, parts, strict=True)], 1)


class Hybrid(nn.Module):
    def __init__(self, config: ModelConfig, size: tuple[int, int]) -> None:
        super().__init__()
        pooling, width = config.pooling or "max", config.width or 4096
        self.lenet = lenet.around(Branches(config.channels, 2), Branches(2, 6), config)
        self.alexnet = nn.Sequential(
            pooled(Branches(config.channels, 32, stride=4), nn.ReLU(inplace=True), pooling, 0, window=3),
            pooled(Branches(32, 86), nn.ReLU(inplace=True), pooling, 1, window=3),
            nn.Sequential(Branches(86, 128), nn.ReLU(inplace=True)),
            nn.Sequential(Branches(128, 128), nn.ReLU(inplace=True)),
            pooled(Branches(128, 86), nn.ReLU(inplace=True), pooling, 2, window=3),
            nn.Sequential(
                Flatten(),
                *(nn.LazyLinear(width), nn.ReLU(inplace=True), dropout(config, 0.5)),
                *(nn.Linear(width, width), nn.ReLU(inplace=True), dropout(config, 0.5)),
            ),
        )

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([tower(images) for tower in self.towers], 1)

    @property
    def towers(self) -> list[nn.Module]:
        return [self.lenet, self.alexnet]

    def blocks(self) -> list[list[nn.Module]]:
        (first, second, dense), alexnet = self.lenet, self.alexnet
        return [[first, alexnet[0]], [second, alexnet[1]], *([block] for block in alexnet[2:5]), [dense, alexnet[5]]]
