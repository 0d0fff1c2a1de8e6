"""From a plan's rows to pixels."""

from typing import Any

import numpy as np


def blend(images: np.ndarray, rows: Any) -> np.ndarray:
    """first + weight * (second - first) as float32 (n, H, W) in 0..255. `rows` is a plan, or a dict of its columns."""
    first = images[np.asarray(rows["first"])].astype(np.float32)  # Subtraction would wrap around on uint8.
    weight = np.asarray(rows["weight"], np.float32)[:, None, None]
    return first + weight * (images[np.asarray(rows["second"])] - first)
