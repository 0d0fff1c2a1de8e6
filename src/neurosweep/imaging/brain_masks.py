"""Finding the brain in a head.

Seeds mark what is surely brain and what surely is not, a watershed lets them meet in the dark of the skull, and a
threshold with an opening trims the result. A volume's seeds come from the MNI template, a slice's from its outline.
All lengths are millimetres, on a grid of about 2 mm.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.segmentation import watershed

from neurosweep.imaging.alignment import align
from neurosweep.imaging.grids import coarsen, distance, regrid
from neurosweep.imaging.image import Image
from neurosweep.imaging.slicing import sample, voxel_points
from neurosweep.imaging.template import height

Threshold = Callable[[np.ndarray], float]
"""Separates tissue from bone and fluid, given intensities around the brain's edge, where brain is about 1."""

_SLICE_MM = 240
"""A picture has no scale, so its longer side is taken to span a usual field of view."""


def brain_mask(image: Image, threshold: Threshold) -> np.ndarray | None:
    """True inside the brain, or None when there is no skull to remove."""
    if not np.ptp(image.values):
        return None
    if image.is_volume:
        mask = _in_volume(coarsen(image, 2), threshold)
    else:
        pixel = _SLICE_MM / max(image.values.shape)
        mask = _in_slice(coarsen(image, 2 / pixel).values, max(pixel, 2), threshold)
    return None if mask is None else regrid(mask.astype(np.float32), image.values.shape) > 0.5


def foreground(values: np.ndarray) -> np.ndarray:
    """Everything brighter than air, without specks."""
    return _large(values > 0.4 * threshold_otsu(values.clip(0, np.percentile(values, 95)).ravel()), 0.02)


def _in_volume(image: Image, threshold: Threshold) -> np.ndarray | None:
    affine, fit = align(image)
    if fit < 0.6:
        # Not even the outline matches, as with part of a head: the template is no guide.
        planes = np.moveaxis(image.values, 2, 0)
        masks = [_in_slice(plane, image.spacing[:2].max(), threshold) for plane in planes]
        if np.mean([mask is None for mask in masks]) > 0.9:
            return None
        return np.dstack([np.zeros(planes[0].shape, bool) if mask is None else mask for mask in masks])
    level = sample(height().values, height().to_world, voxel_points(image.values.shape, affine), outside=99)
    values = _flatten(image.values, level < -4, 15 / image.spacing)
    if np.mean(values[(level > 8) & (level < 20)] > 0.3) < 0.1:
        return None
    inner = (level < -6) & (values > 0.8)
    outer = ((level > 12) & (values > 0.3)) | (level > 16)
    side = watershed(-values, inner + 2 * outer, mask=level < 20) == 1
    mask = side & (values > threshold(values[(level > -4) & (level < 12)]))
    mask &= distance(_large(ndimage.binary_erosion(mask), 1), image.spacing) <= 1.5 * image.spacing.max()
    return ndimage.binary_fill_holes(mask | (level < -24))


def _in_slice(values: np.ndarray, pixel: float, threshold: Threshold) -> np.ndarray | None:
    head = ndimage.binary_fill_holes(distance(np.pad(foreground(values), 4), pixel) <= 6)
    depth = distance(~head, pixel)[4:-4, 4:-4] - 6
    if not _has_skull(values, depth, pixel):
        return None
    values = _flatten(values, depth > min(20, depth.max() / 2), 8 / pixel)
    inner = _large(distance((values < 0.55) | (values > 1.4) | (depth < 12), pixel) > 4.1, 0.05)
    if not inner.any():
        return None
    away = distance(ndimage.binary_fill_holes(inner), pixel)
    # What outshines the brain is fat where fluid is dark (T1), but is the brain's own fluid in T2.
    dark, middle, bright = np.percentile(values[away == 0], [2, 50, 98])
    fat = (values > 1.3) & (away > 6) & (middle - dark > bright - middle)
    side = watershed(-values, inner + 2 * ((depth < 4) | fat)) == 1
    mask = ndimage.binary_fill_holes(side & (values > threshold(values[(away > 0) & (away < 10)])))
    return mask & (distance(ndimage.binary_propagation(inner, mask=ndimage.binary_erosion(mask)), pixel) <= 1.5 * pixel)


def _has_skull(values: np.ndarray, depth: np.ndarray, pixel: float) -> bool:
    """Whether, going inwards from the outline, a bright ring (the scalp) gives way to a dark one (the bone)."""
    rings = [values[(depth > start) & (depth <= start + pixel)] for start in np.arange(0, 30, pixel)]
    profile = np.array([np.median(ring) for ring in rings if ring.size])
    outside, inside = np.maximum.accumulate(profile), np.maximum.accumulate(profile[::-1])[::-1]
    return bool((profile < 0.75 * np.minimum(outside, inside)).any())


def _flatten(values: np.ndarray, deep: np.ndarray, sigma: np.ndarray | float) -> np.ndarray:
    """Intensities relative to the nearest brain tissue, so that one threshold serves under a bias field."""
    typical = np.median(values[deep & (values >= values[deep].mean() / 2)])
    tissue = (deep & (values > 0.6 * typical)).astype(np.float32)
    total, weight = (ndimage.gaussian_filter(part, sigma) for part in (values * tissue, tissue))
    return values * (weight + 0.01) / (total + 0.01 * typical)


def _large(mask: np.ndarray, share: float) -> np.ndarray:
    """The connected parts that are at least `share` of the largest."""
    parts, _ = ndimage.label(mask)
    sizes = np.bincount(parts[mask], minlength=1)
    return (sizes >= max(share * sizes.max(), 1))[parts]
