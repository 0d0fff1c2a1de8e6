"""Storing the forest head without pickle, and predicting with it."""

from pathlib import Path
from typing import Any

import numpy as np

from neurosweep.files import atomic


def write_forest(forest: Any, path: Path) -> None:
    import skops.io

    with atomic(path) as scratch:
        skops.io.dump(forest, scratch)


def read_forest(path: Path) -> Any:
    import skops.io

    return skops.io.load(path, trusted=["sklearn.tree._tree.Tree"])


def forest_logits(forest: Any, features: np.ndarray) -> np.ndarray:
    """Logarithms of the vote shares, with half a vote added to each class so that none is impossible."""
    return np.log(forest.predict_proba(features) + 0.5 / forest.n_estimators).astype(np.float32)
