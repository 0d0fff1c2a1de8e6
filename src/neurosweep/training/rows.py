"""The rows of a plan on a device, blended into batches as they are asked for."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

_PIXELS_A_CHUNK = {"cpu": 2**18, "cuda": 2**23}


def load_images(path: Path, device: torch.device) -> Tensor:
    """The uint8 (N, H, W) array: one copy on a GPU, or pages that all processes share on a CPU."""
    return torch.from_numpy(np.load(path, mmap_mode="c")).to(device)


@dataclass(frozen=True)
class Rows:
    """Each row is `first + blend * (second - first)`. Plans store `blend` as `weight`, and `loss_weight` as `cost`."""

    images: Tensor
    first: Tensor
    second: Tensor
    blend: Tensor
    label: Tensor
    loss_weight: Tensor

    @classmethod
    def of(cls, plan: pd.DataFrame, images: Tensor) -> "Rows":
        types = {"first": "int64", "second": "int64", "weight": "float32", "label": "int64", "cost": "float32"}
        return cls(images, *(torch.tensor(plan[n].to_numpy(t), device=images.device) for n, t in types.items()))

    def __len__(self) -> int:
        return len(self.label)

    def pixels(self, picked: Tensor | slice) -> Tensor:
        """Float (n, 1, H, W) in [0, 1]."""
        first = self.images.index_select(0, self.first[picked]).float()
        second = self.images.index_select(0, self.second[picked]).float()
        return first.lerp_(second, self.blend[picked].view(-1, 1, 1)).div_(255).unsqueeze(1)

    def chunks(self) -> Iterator[Tensor]:
        """The pixels of all rows in order, in pieces that suit the device's cache."""
        size = max(1, _PIXELS_A_CHUNK[self.images.device.type] // self.images[0].numel())
        return (self.pixels(slice(start, start + size)) for start in range(0, len(self), size))

    def moments(self) -> tuple[Tensor, Tensor]:
        """Mean and standard deviation of the pixels, from up to 512 rows spread over the plan."""
        picked = torch.linspace(0, len(self) - 1, min(len(self), 512), device=self.images.device).long()
        deviation, mean = torch.std_mean(self.pixels(picked))
        return mean, deviation.clamp(min=1e-6)
