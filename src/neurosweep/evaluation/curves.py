"""ROC and reliability curves as JSON-able data."""

from collections.abc import Sequence

import numpy as np

from neurosweep.evaluation.metrics import confidence_bin
from neurosweep.evaluation.predictions import Predictions

MOST_POINTS = 500


def roc(p: Predictions, classes: Sequence[str]) -> dict[str, dict[str, list[float]]]:
    """Each class against the rest, for the classes where that is defined."""
    from sklearn.metrics import roc_curve

    present = np.unique(p.labels)
    curves = {}
    for k in present if p.usable and len(present) > 1 else ():
        false, true, _ = roc_curve(p.labels == k, p.probabilities[:, k])
        kept = np.linspace(0, len(true) - 1, min(len(true), MOST_POINTS)).round().astype(int)
        curves[classes[k]] = {"false_positive_rate": false[kept].tolist(), "true_positive_rate": true[kept].tolist()}
    return curves


def reliability(p: Predictions) -> dict[str, list[float]]:
    """Mean confidence, accuracy and number of rows in each bin of `calibration_error` that has rows."""
    if not p.usable:
        return {"confidence": [], "accuracy": [], "rows": []}
    confidence = p.probabilities.max(axis=1)
    _, bins, rows = np.unique(confidence_bin(confidence), return_inverse=True, return_counts=True)
    return {
        "confidence": (np.bincount(bins, confidence) / rows).tolist(),
        "accuracy": (np.bincount(bins, p.logits.argmax(axis=1) == p.labels) / rows).tolist(),
        "rows": rows.tolist(),
    }
