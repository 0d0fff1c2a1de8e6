"""Skull stripping, for volumes and axial slices. An image without a skull keeps every value."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

from neurosweep.imaging.brain_masks import Threshold, brain_mask, foreground
from neurosweep.imaging.image import Image


def strip_otsu(image: Image) -> Image:
    """Strip the skull, with the brain's edge at Otsu's threshold."""
    # Unclipped, fat and white matter pull the threshold up into the cortex.
    return _strip(image, lambda values: threshold_otsu(values.clip(0, 0.85)))


def strip_histogram(image: Image) -> Image:
    """Strip the skull, with the brain's edge a fixed way from the histogram's dark peak (bone) to the brain's level."""

    def threshold(values: np.ndarray) -> float:
        counts, edges = np.histogram(values, 25, (0, 0.25))
        return 0.6 * edges[counts.argmax()] + 0.4

    return _strip(image, threshold)


def _strip(image: Image, threshold: Threshold) -> Image:
    mask = brain_mask(image, threshold)
    if mask is None:
        return replace(image, mask=ndimage.binary_fill_holes(foreground(image.values)))
    return replace(image, values=image.values * mask, mask=mask)
