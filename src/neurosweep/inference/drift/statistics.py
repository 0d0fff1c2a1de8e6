"""What an image looks like as it arrives, before preprocessing evens out its intensity, sharpness and place."""

import numpy as np

from neurosweep.imaging.image import Image

# Stored references hold these by name. To change how one is computed, give it a new name.
STATISTICS = {
    "brightness": "The head's mean intensity",
    "peak": "The highest intensity",
    "contrast": "The spread of intensity in the head",
    "background": "The background's intensity",
    "noise": "The level of noise",
    "sharpness": "The share of fine detail",
    "area": "The share of the image that is not dark",
    "row": "The head's distance from the top",
    "column": "The head's distance from the left",
    "height": "The head's height",
    "width": "The head's width",
    "tilt": "The head's anticlockwise tilt",
    "top_heavy": "The weight of the head's upper side",
    "left_heavy": "The weight of the head's left side",
    "resolution": "The pixels along an edge (for volumes, per millimetre)",
}
_TINY = 1e-12


def statistics(image: Image) -> np.ndarray:
    """The values of `STATISTICS`. A volume gives their mean over three axial planes."""
    if not image.is_volume:
        return np.array([*_plane(image.values), np.sqrt(image.values.size)])
    depth = image.values.shape[2]
    planes = [image.values[::-1, ::-1, int(depth * share)].T for share in (0.5, 0.6, 0.7)]
    # Float32 overflows on the squares of some scanners' units.
    means = np.mean([_plane(plane.astype(float).clip(0)) for plane in planes], axis=0)
    return np.array([*means, 1 / np.cbrt(image.spacing.prod())])


def _plane(values: np.ndarray) -> list[float]:
    if min(values.shape) < 4:
        return [0.0] * (len(STATISTICS) - 1)
    # Every request pays for these, so they use a quarter of the pixels.
    sample = np.ascontiguousarray(values[::2, ::2])
    inside = sample >= sample.mean() / 2
    head, rest = sample[inside], sample[~inside]
    brightness = float(head.mean()) + _TINY
    steps = np.diff(values[::4], axis=1)
    bends = float(np.abs(np.diff(steps, axis=1)).mean())
    return [
        brightness,
        float(sample.max()),
        float(head.std()) / brightness,
        float(rest.sum()) / max(rest.size, 1) / brightness,
        bends / brightness,
        bends / (float(np.abs(steps).mean()) + _TINY),
        head.size / sample.size,
        *_moments(sample),
    ]


def _moments(values: np.ndarray) -> list[float]:
    """The centre, spread, slant and skew of the intensity, with each side of the image as the unit of length."""
    down, across = values.sum(axis=1, dtype=float), values.sum(axis=0, dtype=float)
    total = down.sum() + _TINY
    y, x = ((np.arange(side) + 0.5) / side for side in values.shape)
    row, column = down @ y / total, across @ x / total
    y, x = y - row, x - column
    height, width = np.sqrt(down @ y**2 / total) + _TINY, np.sqrt(across @ x**2 / total) + _TINY
    y, x = y / height, x / width
    tilt = y @ np.einsum("ij,j->i", values, x) / total
    return [row, column, height, width, tilt, down @ (y * y * y) / total, across @ (x * x * x) / total]
