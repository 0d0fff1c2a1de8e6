"""Everything that is reported about one set of predictions, as JSON-able data."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from neurosweep.evaluation.groups import groups
from neurosweep.evaluation.intervals import intervals, with_classes
from neurosweep.evaluation.metrics import METRICS, ORDERED_METRICS, by_class, defined, score, tally
from neurosweep.evaluation.predictions import Predictions

Summary = dict[str, Any]
"""Each metric by name, beside `intervals` and the counts `rows`, `scans` and `subjects`."""


def summarize(
    p: Predictions, classes: Sequence[str], columns: pd.DataFrame | None = None, ordered: bool = False
) -> Summary:
    """Metrics and intervals: overall, per class, per pair and per group. `columns` has one row for each row of `p`."""
    if len(classes) != p.logits.shape[1] or (columns is not None and len(columns) != len(p)):
        raise ValueError("Give one class name for each column of the logits, and one table row for each row.")
    if not p.usable:
        return _measured(p) | {"classes": list(classes), "confusion": None, "per_class": {}, "pairs": [], "groups": {}}
    sums = tally(p)
    names = ORDERED_METRICS if ordered else METRICS
    whole, each = with_classes(p, names)
    per_class = {
        name: {metric: defined(values[0, k]) for metric, values in by_class(sums).items()}
        | {"intervals": each[k]}
        | _counts(p.take(p.labels == k))
        for k, name in enumerate(classes)
    }
    pairs = [
        {"classes": [classes[a], classes[b]]} | _measured(_between(p, a, b))
        for a, b in combinations(np.unique(p.labels), 2)
    ]
    masks = {} if columns is None else {str(name): groups(column, p.subjects) for name, column in columns.items()}
    return {
        **score(p, names),
        "intervals": whole,
        **_counts(p),
        "classes": list(classes),
        "confusion": sums.confusion[0].astype(int).tolist(),
        "per_class": per_class,
        "pairs": pairs,
        "groups": {
            name: {group: _measured(p.take(mask)) for group, mask in found.items()}
            for name, found in masks.items()
            if found
        },
    }


def _counts(p: Predictions) -> Summary:
    return {"rows": len(p), "scans": len(np.unique(p.scans)), "subjects": len(p.subject_labels)}


def _measured(p: Predictions) -> Summary:
    return {**score(p), "intervals": intervals(p), **_counts(p)}


def _between(p: Predictions, a: int, b: int) -> Predictions:
    """The rows of two classes, with the model made to choose between them."""
    pair = p.take(np.isin(p.labels, [a, b]))
    return replace(pair, logits=pair.logits[:, [a, b]], labels=pair.labels == b, shifts=pair.shifts[:, [a, b]])
