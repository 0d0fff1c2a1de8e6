"""Classification metrics, as functions of sums over rows.

Sums can be reweighted by a matrix product, so one definition serves a single score and a thousand bootstrap draws.
Inside this module an undefined value is NaN; `score` turns it into None.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neurosweep.evaluation.predictions import Predictions

METRICS = (
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "specificity",
    "f1",
    "kappa",
    "auc",
    "loss",
    "calibration_error",
)
ORDERED_METRICS = (*METRICS, "quadratic_kappa")
"""For classes that are stages, where it matters how far off an answer is."""
LOWER_IS_BETTER = ("loss", "calibration_error")
CONFIDENCE_BINS = 10


class Tally(NamedTuple):
    """Sums over the rows of each of G groups."""

    confusion: np.ndarray  # (G, true class, predicted class)
    rows: np.ndarray  # (G,)
    loss: np.ndarray  # (G,)
    overconfidence: np.ndarray  # (G, confidence bin): confidence minus correctness
    ranks: np.ndarray  # (G, class, other classes | this class, rank of that class's probability): rows


def score(p: Predictions, names: Sequence[str] = METRICS) -> dict[str, float | None]:
    """Every metric, with macro averages over the classes that have rows. None means undefined."""
    if not p.usable:
        return dict.fromkeys(names)
    values = overall(tally(p))
    return {name: defined(values[name][0]) for name in names}


def defined(value: float) -> float | None:
    """The value rounded for storing, or None for NaN."""
    return round(float(value), 12) if np.isfinite(value) else None


def confidence_bin(confidence: np.ndarray) -> np.ndarray:
    return np.minimum((confidence * CONFIDENCE_BINS).astype(int), CONFIDENCE_BINS - 1)


def tally(p: Predictions, groups: np.ndarray | None = None, thresholds: int | None = None) -> Tally:
    """Sum rows by group (default: all in one). Ranks are exact unless a class has more scores than `thresholds`."""
    index = np.zeros(len(p), dtype=int) if groups is None else groups
    classes = p.logits.shape[1]

    def total(where: tuple[np.ndarray, ...], shape: tuple[int, ...], values: np.ndarray | float = 1) -> np.ndarray:
        shape = (index.max() + 1, *shape)
        return np.bincount(np.ravel_multi_index((index, *where), shape), p.weights * values, np.prod(shape)).reshape(
            shape
        )

    likeliest, confidence = p.logits.argmax(axis=1), p.probabilities.max(axis=1)
    ranks = np.stack([_ranks(p.probabilities[:, k], p.labels == k, thresholds) for k in range(classes)])
    return Tally(
        total((p.labels, p.predicted), (classes, classes)),
        total((), ()),
        total((), (), -p.log_probabilities[np.arange(len(p)), p.labels]),
        total((confidence_bin(confidence),), (CONFIDENCE_BINS,), confidence - (likeliest == p.labels)),
        np.stack([total((p.labels == k, ranks[k]), (2, ranks.max() + 1)) for k in range(classes)], axis=1),
    )


def _ranks(scores: np.ndarray, positive: np.ndarray, thresholds: int | None) -> np.ndarray:
    """Odd at a positive row's score and even between two, which is all the order that AUC needs."""
    edges = np.sort(scores[positive])
    if thresholds and len(edges) > thresholds:
        # Densest at the ends, where one gap can hold most of the other classes' rows, which would all count as ties.
        places = (1 - np.cos(np.linspace(0, np.pi, thresholds))) / 2
        edges = edges[np.rint(places * (len(edges) - 1)).astype(int)]
    edges = np.unique(edges)
    return np.searchsorted(edges, scores, "left") + np.searchsorted(edges, scores, "right")


@np.errstate(invalid="ignore", divide="ignore")
def by_class(sums: Tally) -> dict[str, np.ndarray]:
    """Each class against the rest, as (G, K) arrays."""
    hits = np.einsum("gkk->gk", sums.confusion)
    actual, called = sums.confusion.sum(axis=2), sums.confusion.sum(axis=1)
    rows = actual.sum(axis=1, keepdims=True)
    negative, positive = sums.ranks[:, :, 0], sums.ranks[:, :, 1]
    wins = np.einsum("gkr,gkr->gk", positive, negative.cumsum(axis=2) - negative / 2)
    values = {
        "accuracy": 1 - (actual + called - 2 * hits) / rows,
        "precision": hits / called,
        "recall": hits / actual,
        "specificity": 1 - (called - hits) / (rows - actual),
        "f1": 2 * hits / (actual + called),
        "auc": wins / (positive.sum(axis=2) * negative.sum(axis=2)),
    }
    return {name: np.where(actual > 0, value, np.nan) for name, value in values.items()}


@np.errstate(invalid="ignore", divide="ignore")
def overall(sums: Tally) -> dict[str, np.ndarray]:
    """Every metric, as (G,) arrays. An average is undefined if one of its terms is."""
    actual, called = sums.confusion.sum(axis=2), sums.confusion.sum(axis=1)
    rows = actual.sum(axis=1)
    macro = {name: value.mean(axis=1, where=actual > 0) for name, value in by_class(sums).items()}
    accuracy = np.einsum("gkk->g", sums.confusion) / rows
    chance = (actual * called).sum(axis=1) / rows**2
    steps = np.subtract.outer(*[np.arange(actual.shape[1])] * 2) ** 2
    return macro | {
        "quadratic_kappa": 1
        - rows * np.einsum("gij,ij->g", sums.confusion, steps) / np.einsum("gi,gj,ij->g", actual, called, steps),
        "accuracy": accuracy,
        "balanced_accuracy": macro["recall"],
        "kappa": (accuracy - chance) / (1 - chance),
        "loss": sums.loss / sums.rows,
        "calibration_error": np.abs(sums.overconfidence).sum(axis=1) / sums.rows,
    }
