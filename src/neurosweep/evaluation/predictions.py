"""What a model said about labelled rows, and whose rows they are."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

# A forest can give a probability of exactly 0, whose logarithm would swamp every mean.
_FLOOR = -100.0


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Log-probabilities along the last axis, in float64. A diverged model's rows stay NaN."""
    with np.errstate(invalid="ignore"):
        shifted = np.maximum(np.asarray(logits, dtype=float) - np.max(logits, axis=-1, keepdims=True), _FLOOR)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Predictions:
    """One row per slice or per scan: `logits` (n, K), integer `labels`, and the ids of its scan and its subject."""

    logits: np.ndarray
    labels: np.ndarray
    scans: np.ndarray
    subjects: np.ndarray
    shifts: np.ndarray = field(default_factory=lambda: np.zeros(()))
    """The operating point: what is added to the logits before the largest is taken for the answer."""
    weights: np.ndarray = field(default_factory=lambda: np.ones(()))
    """How much each row counts in a score."""
    pooled: np.ndarray = field(default_factory=lambda: np.zeros((), bool))
    """Whether a row's model trained on the people of other rows, as in nested cross-validation."""

    def __post_init__(self) -> None:
        for name, kind in {"logits": float, "labels": int, "scans": None, "subjects": None}.items():
            object.__setattr__(self, name, np.asarray(getattr(self, name), dtype=kind))
        if self.logits.ndim != 2 or not self.labels.shape == self.scans.shape == self.subjects.shape == (len(self),):
            raise ValueError(f"Logits of shape {self.logits.shape} need one label, scan and subject for each row.")
        object.__setattr__(self, "shifts", np.broadcast_to(self.shifts, self.logits.shape))
        for name in "weights", "pooled":
            object.__setattr__(self, name, np.broadcast_to(getattr(self, name), len(self)))
        if ((self.labels < 0) | (self.labels >= self.logits.shape[1])).any():
            raise ValueError(f"Labels must index the {self.logits.shape[1]} columns of the logits.")

    def __len__(self) -> int:
        return len(self.logits)

    @cached_property
    def log_probabilities(self) -> np.ndarray:
        return log_softmax(self.logits)

    @cached_property
    def probabilities(self) -> np.ndarray:
        return np.exp(self.log_probabilities)

    @cached_property
    def predicted(self) -> np.ndarray:
        return (self.logits + self.shifts).argmax(axis=1)

    @property
    def usable(self) -> bool:
        """Whether there are rows, and none comes from a model that diverged."""
        return bool(self.weights.any()) and bool(np.isfinite(self.log_probabilities).all())

    @cached_property
    def subject_index(self) -> np.ndarray:
        """Each row's subject, numbered in sorted order."""
        return np.unique(self.subjects, return_inverse=True)[1]

    @cached_property
    def subject_labels(self) -> np.ndarray:
        """One class per subject. A person whose diagnosis changes counts under that of their first row."""
        return self.labels[np.unique(self.subject_index, return_index=True)[1]]

    def take(self, rows: np.ndarray) -> "Predictions":
        """The rows that a mask or an array of indices picks."""
        return Predictions(*(getattr(self, each.name)[rows] for each in fields(self)))

    def by_scan(self) -> "Predictions":
        """One row per scan, sorted by its id, holding the mean of its slices' log-probabilities."""
        _, first, index, counts = np.unique(self.scans, return_index=True, return_inverse=True, return_counts=True)
        sums = np.zeros((len(first), self.logits.shape[1]))
        np.add.at(sums, index, self.log_probabilities)
        # Unrounded, the sums' last digits would rank a constant model's scans by their number of slices.
        return replace(self.take(first), logits=(sums / counts[:, None]).round(10))


def concatenate(parts: Sequence[Predictions]) -> Predictions:
    """The rows of all parts, such as the folds of a cross-validation."""
    return Predictions(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(Predictions)))
