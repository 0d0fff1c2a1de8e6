"""A classifier: input scaling, an architecture's body, and a linear head."""

import bisect
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from neurosweep.errors import UserError
from neurosweep.models.blocks import find_blocks
from neurosweep.models.config import ARCHITECTURES, INITIALIZERS, ModelConfig
from neurosweep.models.initializers import glorot_uniform, initialize
from neurosweep.models.library import LibraryModel
from neurosweep.models.weights import fill, read_weights
from neurosweep.progress import log

_LARGE_ENOUGH = 512


class Network(nn.Module):
    """Maps grey images (N, 1, H, W) in [0, 1] to logits (N, classes)."""

    mean: Tensor
    std: Tensor

    def __init__(self, body: nn.Module, head: nn.Linear, channels: int) -> None:
        super().__init__()
        self.body, self.head, self.channels = body, head, channels
        mean, std = body.scaling if isinstance(body, LibraryModel) else (0.0, 1.0)
        self.register_buffer("mean", torch.tensor(mean))
        self.register_buffer("std", torch.tensor(std))

    def forward(self, images: Tensor) -> Tensor:
        return self.embed(images)[0]

    def embed(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the features (N, D) that the head reads."""
        images = (images - self.mean) / self.std
        features = self.body(images if self.channels == 1 else images.expand(-1, self.channels, -1, -1))
        return self.head(features), features

    @torch.no_grad()
    def embed_array(self, images: np.ndarray) -> list[np.ndarray]:
        return [output.cpu().numpy() for output in self.embed(torch.from_numpy(images).to(self.mean.device))]

    def blocks(self) -> list[list[nn.Module]]:
        """Groups of modules from the input to the head, which together hold every parameter."""
        own = getattr(type(self.body), "blocks", None)
        return [*(own(self.body) if own else find_blocks(self.body)), [self.head]]


def build(config: ModelConfig, classes: int, size: tuple[int, int], *, load_weights: bool = True) -> Network:
    """A network in training mode, drawn from torch's default generator.

    Without `load_weights` nothing is read or downloaded: the caller has a state dict of its own, or only counts.
    """
    state = read_weights(Path(config.weights)) if config.weights and load_weights else None
    earlier_run = state is not None and {"mean", "std", "head.weight"} <= state.keys()
    bare = config.model_copy(update={"pretrained": False, "weights": None})
    body = _body(config if load_weights and not earlier_run else bare, size)
    head = nn.Linear(_count_features(body, bare, size), classes)
    network = Network(body, head, _channels(config))

    if config.pretrained or config.weights or not (config.initializer or config.architecture in ARCHITECTURES.entries):
        initialize(head, glorot_uniform)
    else:
        initialize(network, INITIALIZERS.load(config.initializer or "glorot_uniform"))

    if state is not None and earlier_run:
        if len(state["head.weight"]) != classes:
            log.info(
                "%s has %d classes, not %d: its head is replaced.", config.weights, len(state["head.weight"]), classes
            )
            state |= head.state_dict(prefix="head.")
        fill(network, state, str(config.weights))
    elif state is not None and not config.from_library:
        fill(body, state, str(config.weights))
    if config.from_library or config.architecture in ARCHITECTURES.entries:
        # A user's own module keeps its layout, since the common `x.view(len(x), -1)` fails on this one.
        network.to(memory_format=torch.channels_last)
    return network.train()


def restore(config: ModelConfig, classes: int, size: tuple[int, int], weights: bytes) -> Network:
    """A trained network in evaluation mode, from the bytes of its safetensors file."""
    network = build(config, classes, size, load_weights=False)
    fill(network, safetensors.torch.load(weights), "the model")
    return network.eval()


def _body(config: ModelConfig, size: tuple[int, int]) -> nn.Module:
    body = (LibraryModel if config.from_library else ARCHITECTURES.load(config.architecture))(config, size)
    if not isinstance(body, nn.Module):
        raise UserError(f"The architecture {config.architecture!r} returned {type(body).__name__}, not an nn.Module.")
    return body


def _channels(config: ModelConfig) -> int:
    return 1 if "channels" in config.inert() else config.channels


@torch.no_grad()
def _count_features(body: nn.Module, config: ModelConfig, size: tuple[int, int]) -> int:
    """Run a blank image through the body, which also gives its lazy layers their shapes."""
    try:
        features = body.eval()(torch.zeros(1, _channels(config), *size))
    except (RuntimeError, AssertionError) as error:
        least = bisect.bisect(range(_LARGE_ENOUGH + 1), False, lo=min(size), key=lambda side: _runs(config, side))
        advice = f"It needs at least {least}×{least}: raise preprocess.size."
        raise UserError(
            f"{config.architecture} cannot read images of {size[0]}×{size[1]}. "
            + (advice if min(size) < least <= _LARGE_ENOUGH else str(error))
        ) from error
    if not isinstance(features, Tensor) or features.ndim != 2:
        raise UserError(f"The architecture {config.architecture!r} must give one tensor of features, (images, D).")
    return features.shape[1]


def _runs(config: ModelConfig, side: int) -> bool:
    try:
        with torch.device("meta"):
            _body(config, (side, side)).eval()(torch.zeros(1, _channels(config), side, side))
    except (RuntimeError, AssertionError, UserError):
        return False
    return True
