"""`reference.npz` in a bundle: the signals of scans that the model did not train on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurosweep.files import file_digest
from neurosweep.inference.drift.outline import Outline
from neurosweep.inference.drift.statistics import STATISTICS

FILE = "reference.npz"
SLICES = "slices"
"""Kept beside a scan's signals, and not tested."""

Table = dict[str, np.ndarray]
"""For each signal's name, one value per scan."""


@dataclass(frozen=True)
class Reference:
    """What new scans are compared with."""

    scans: Table
    outline: Outline
    axes: np.ndarray
    """(features, components): the embedding's main axes. A whole embedding can hold a person's picture."""
    key: str = ""
    """Names this reference, and so the model, in what is stored about it elsewhere."""

    @classmethod
    def read(cls, file: Path) -> "Reference":
        with np.load(file) as stored:
            scans = dict(zip(stored["signals"].tolist(), stored["scans"].T, strict=True))
            outline = Outline(stored["outline_mean"], stored["outline_whitener"], stored["outline_limits"])
            return cls(scans, outline, stored["embedding_axes"], file_digest(file))


def table(scans: list[dict[str, float]]) -> Table:
    """From each scan's signals to each signal's values."""
    return {name: np.array([scan[name] for scan in scans], np.float32) for name in (scans[-1] if scans else ())}


def meaning(signal: str) -> str:
    """A signal's name in words."""
    if signal.startswith("p("):
        return f"The probability of {signal[2:-1]}"
    if signal.startswith("embedding_"):
        return f"Component {signal.removeprefix('embedding_')} of the model's embedding"
    return STATISTICS.get(signal, "The outline's distance from the training scans")
