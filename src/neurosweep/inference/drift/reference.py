"""`reference.npz` in a bundle: the signals of scans that the model did not train on, and how to take them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from neurosweep.errors import UserError
from neurosweep.files import atomic, file_digest
from neurosweep.inference.drift.outline import Outline
from neurosweep.inference.drift.statistics import STATISTICS

if TYPE_CHECKING:
    from neurosweep.inference.bundle import Bundle

FILE = "reference.npz"
SLICES = "slices"
"""Kept beside a scan's signals, and not tested."""
_COMPONENTS = 6
_EMBEDDED = 128

Table = dict[str, np.ndarray]
"""For each signal's name, one value per scan."""


@dataclass(frozen=True)
class Observation:
    log_probabilities: np.ndarray
    """Uncalibrated, for each slice."""
    signals: dict[str, float]
    """Apart from `SLICES`, each is a mean over slices, so the parts of a scan combine by a weighted mean."""
    measures: np.ndarray
    """What `Outline.measure` gives."""


@dataclass(frozen=True)
class Reference:
    scans: Table
    outline: Outline
    axes: np.ndarray
    """(features, components): the embedding's main axes. A whole embedding can hold a person's picture."""
    key: str = ""
    """Names this reference, and so the model, in what is stored about it elsewhere."""

    @classmethod
    def read(cls, folder: Path) -> "Reference":
        if not (folder / FILE).is_file():
            raise UserError(f"The bundle in {folder} has no {FILE}. Copy the whole folder, or register it again.")
        with np.load(folder / FILE) as stored:
            scans = dict(zip(stored["signals"].tolist(), stored["scans"].T, strict=True))
            outline = Outline(stored["outline_mean"], stored["outline_whitener"], stored["outline_limits"])
            return cls(scans, outline, stored["embedding_axes"], file_digest(folder / FILE))

    def observe(self, bundle: "Bundle", statistics: np.ndarray, slices: np.ndarray) -> Observation:
        """Run the model on a scan's preprocessed `slices`. `statistics` has a row for each of its files.

        Without any rows there are no signals.
        """
        log_probabilities, features = bundle.forward(slices)
        measures = self.outline.measure(slices)
        if not len(statistics):
            return Observation(log_probabilities, {}, measures)
        # At the study's own prevalence, so that serving with another one is not taken for drift.
        probabilities = np.exp(bundle.card.calibration["slice"].apply(log_probabilities))
        signals = dict(zip(STATISTICS, statistics.mean(axis=0), strict=True))
        signals |= {"outline": measures[:, 0].mean(), SLICES: len(slices)}
        signals |= {f"embedding_{n}": value for n, value in enumerate(features.mean(axis=0) @ self.axes, 1)}
        signals |= {f"p({name})": p for name, p in zip(bundle.card.classes, probabilities.mean(axis=0), strict=True)}
        # Rounded as the stored reference is, or a constant such as the resolution would differ in its last digits.
        rounded = np.array(list(signals.values()), np.float32).tolist()
        return Observation(log_probabilities, dict(zip(signals, rounded, strict=True)), measures)


def write_reference(bundle: "Bundle", training: np.ndarray, held_out: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
    """`held_out` gives `observe`'s statistics and slices for one scan of each person that the model did not train on.

    The outline and the axes are fitted on a sample of `training` slices. Fitted on the held-out scans, they would
    suit those better than any new scan, which is a false alarm.
    """
    features = bundle.forward(training[:: -(-len(training) // _EMBEDDED)])[1].astype(float)
    _, spreads, directions = np.linalg.svd(np.nan_to_num(features - features.mean(axis=0)), full_matrices=False)
    axes = directions[spreads > 1e-4 * spreads[0]][:_COMPONENTS].T.astype(np.float32)
    fitted = Reference({}, Outline.fit(training), axes)
    seen = [fitted.observe(bundle, statistics, slices) for statistics, slices in held_out]
    outline = fitted.outline.bounded(np.concatenate([each.measures for each in seen]))
    with atomic(bundle.folder / FILE) as scratch:
        np.savez(
            scratch,
            signals=list(seen[0].signals),
            # Sorted, so that a row's place says nothing of whose it is.
            scans=np.array(sorted(list(each.signals.values()) for each in seen), np.float32),
            outline_mean=outline.mean,
            outline_whitener=outline.whitener,
            outline_limits=outline.limits.astype(np.float32),
            embedding_axes=axes,
        )


def table(scans: list[dict[str, float]]) -> Table:
    return {name: np.array([scan[name] for scan in scans], np.float32) for name in (scans[-1] if scans else ())}


def meaning(signal: str) -> str:
    if signal.startswith("p("):
        return f"The probability of {signal[2:-1]}"
    if signal.startswith("embedding_"):
        return f"Component {signal.removeprefix('embedding_')} of the model's embedding"
    return STATISTICS.get(signal, "The outline's distance from the training scans")
