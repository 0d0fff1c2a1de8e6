"""Augmentation of a whole batch on its device."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from neurosweep.training.config import AugmentConfig

DRAWS = 8


def draw(images: Tensor) -> Tensor:
    """Uniform values in [-1, 1], of shape (DRAWS, N)."""
    return torch.rand(DRAWS, len(images), device=images.device) * 2 - 1


def augment(images: Tensor, draws: Tensor, config: AugmentConfig) -> Tensor:
    """Resample (N, 1, H, W) images in [0, 1] once, through one affine map each."""
    turn, zoom, shear, right, down, mirror, invert, light = draws
    angle = turn * math.radians(config.rotation)
    scale = 1 + zoom * config.zoom
    across = torch.copysign(scale, mirror) if config.flip_horizontal else scale
    along = torch.copysign(scale, invert) if config.flip_vertical else scale
    cos, sin, slope = angle.cos(), angle.sin(), shear * config.shear
    # The grid runs from -1 to 1 on both axes, so a rotation must allow for the image's shape.
    aspect = images.shape[2] / images.shape[3]
    top = [across * cos, across * (slope * cos - sin) * aspect, 2 * right * config.shift]
    bottom = [along * sin / aspect, along * (slope * sin + cos), 2 * down * config.shift]
    grid = functional.affine_grid(torch.stack(top + bottom, 1).view(-1, 2, 3), list(images.shape), align_corners=False)
    moved = functional.grid_sample(images, grid, align_corners=False)
    return moved.mul_(1 + light.view(-1, 1, 1, 1) * config.brightness).clamp_(0, 1)
