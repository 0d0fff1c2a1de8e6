"""What a cell does next. It follows from the history alone, so a resumed cell does the same."""

import math
from collections.abc import Mapping

from neurosweep.training.config import TrainConfig
from neurosweep.training.record import Epoch

HEAD = -1


def merit(metrics: Mapping[str, float | None], metric: str) -> tuple[float, float]:
    """Larger is better. The validation loss breaks ties, which are common among few scans."""
    loss = metrics["val.loss"] or 0.0
    return -loss if metric == "loss" else metrics[f"val.{metric}"] or 0.0, -loss


def next_phase(config: TrainConfig, history: list[Epoch]) -> int | None:
    """The phase of the next epoch, or None when the cell is finished."""
    for phase in range(config.blockwise + 1):
        stale = _stale(history, phase)
        if len(stale) < _length(config, phase) and not (config.patience and config.patience in stale):
            return phase
    return HEAD if config.head != "network" and all(epoch.phase != HEAD for epoch in history) else None


def next_rate(config: TrainConfig, history: list[Epoch], phase: int) -> float:
    stale = _stale(history, phase)
    if config.schedule == "cosine":
        return config.rate * (1 + math.cos(math.pi * len(stale) / _length(config, phase))) / 2
    if config.schedule == "plateau":
        return config.rate * config.plateau_factor ** sum(n > 0 and n % config.plateau_patience == 0 for n in stale)
    return config.rate


def _length(config: TrainConfig, phase: int) -> int:
    return config.blockwise_epochs if phase else config.epochs


def _stale(history: list[Epoch], phase: int) -> list[int]:
    """For each epoch of a phase, how many epochs have passed since its lowest validation loss so far."""
    losses = [epoch.metrics["val.loss"] or 0.0 for epoch in history if epoch.phase == phase]
    return [index - losses.index(min(losses[: index + 1])) for index in range(len(losses))]
