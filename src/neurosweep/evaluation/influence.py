"""A cross-validated score, and how much each subject moved it.

The squares of the influences add up to the score's variance over subjects. Influences subtract as scores do, so any
comparison between models that saw the same subjects gets a paired variance without resampling.
"""

from collections.abc import Sequence

import numpy as np

from neurosweep.evaluation.metrics import Tally, overall, tally
from neurosweep.evaluation.predictions import Predictions, concatenate

_STEP = 1e-4


def influence(folds: Sequence[Predictions], metric: str) -> tuple[float, np.ndarray]:
    """The metric over all folds (NaN if undefined), and one influence per subject, centred within each class."""
    p = concatenate(folds)
    if not p.usable:
        return np.nan, np.zeros(len(p.subject_labels))
    if metric == "auc":
        value, rows = _auc_within_folds(p, np.repeat(np.arange(len(folds)), [len(fold) for fold in folds]))
        moved = np.bincount(p.subject_index, rows)
    else:
        # Row 0 is the whole sample; each other row gives one subject a little less weight.
        parts = tally(p, p.subject_index + 1, thresholds=1)
        values = overall(Tally(*(part.sum(axis=0) - _STEP * part for part in parts)))[metric]
        value, moved = values[0], (values[0] - values[1:]) / _STEP
    size = np.bincount(p.subject_labels)[p.subject_labels]
    centred = moved - np.bincount(p.subject_labels, moved)[p.subject_labels] / size
    return value, centred * np.sqrt(size / np.maximum(size - 1, 1))


def _auc_within_folds(p: Predictions, fold: np.ndarray) -> tuple[float, np.ndarray]:
    """Macro AUC over the pairs of rows that one model scored, and each row's influence.

    Pairs across folds would compare two models' scales, and charge a setting for a shift between them.
    """
    values, moved = [], []
    for k in np.unique(p.labels):
        wins, pairs = np.zeros((2, len(p)))
        scores = p.probabilities[:, k]
        for f in np.unique(fold):
            positive, negative = (fold == f) & (p.labels == k), (fold == f) & (p.labels != k)
            for own, other, sign in (positive, negative, 1), (negative, positive, -1):
                rivals = np.sort(sign * scores[other])
                wins[own] = sum(np.searchsorted(rivals, sign * scores[own], side) for side in ("left", "right")) / 2
                pairs[own] = len(rivals)
        if pairs.any():
            values.append(wins.sum() / pairs.sum())
            moved.append((wins - values[-1] * pairs) / (pairs.sum() / 2))
    return (float(np.mean(values)), np.mean(moved, axis=0)) if values else (np.nan, np.zeros(len(p)))
