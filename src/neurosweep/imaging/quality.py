"""Spotting the volumes on which skull stripping or registration went wrong."""

import numpy as np

from neurosweep.imaging.image import Image

POOR_FIT = 0.75
"""T1 heads correlate better than this with the template, and most with a wrong orientation worse."""
_ADULT_ML = (700, 2200)
_FEWEST = 8
"""Fewer volumes than this have no usual range."""


def measure(before: Image, after: Image) -> np.ndarray:
    """The brain mask's millilitres and the fit to the template. Each is NaN where no step made it."""
    millilitres = np.nan if after.mask is None else after.mask.sum() * before.spacing.prod() / 1000
    return np.array([millilitres, np.nan if after.fit is None else after.fit])


def flags(measures: list[np.ndarray]) -> list[str]:
    """For each volume, why it should be looked at, or nothing."""
    sizes, fits = np.reshape(measures, (-1, 2)).T
    smallest, largest = np.clip(_usual(sizes, 60), *_ADULT_ML)
    worst = max(_usual(fits, 0.02)[0], POOR_FIT)
    found = []
    for size, fit in zip(sizes, fits, strict=True):
        reasons = []
        if size < smallest or size > largest:
            reasons.append(f"the brain mask holds {size:.0f} ml, where {smallest:.0f} to {largest:.0f} is usual")
        if fit < worst:
            reasons.append(f"the fit to the MNI template is {fit:.2f}, where at least {worst:.2f} is usual")
        found.append("; ".join(reasons))
    return found


def _usual(values: np.ndarray, least_deviation: float) -> tuple[float, float]:
    """Four robust standard deviations around the median."""
    values = values[~np.isnan(values)]
    if len(values) < _FEWEST:
        return -np.inf, np.inf
    middle = np.median(values)
    reach = 4 * max(1.4826 * np.median(abs(values - middle)), least_deviation)
    return middle - reach, middle + reach
