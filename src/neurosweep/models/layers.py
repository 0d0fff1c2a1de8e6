"""The pieces that the papers' networks share."""

from torch import Tensor, nn

from neurosweep.models.config import POOLINGS, ModelConfig


class Flatten(nn.Module):
    """Flatten with the channel fastest, as Keras does. A channels-last map then needs no copy."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 2, 3, 1).flatten(1)


def pooled(convolution: nn.Module, activation: nn.Module, pooling: str, stage: int, window: int = 2) -> nn.Sequential:
    """Convolution, a non-decreasing activation, pooling."""
    pool = POOLINGS.load(pooling)(stage, window)
    if isinstance(pool, nn.MaxPool2d):
        # A maximum commutes with the activation, which then has a quarter of the values to visit.
        return nn.Sequential(convolution, pool, activation)
    return nn.Sequential(convolution, activation, pool)


def dropout(config: ModelConfig, own_rate: float = 0.0) -> nn.Module:
    """Dropout at the configured rate, or else at the network's own."""
    rate = own_rate if config.dropout is None else config.dropout
    return nn.Dropout(rate) if rate else nn.Identity()
