"""Coarse copies of an image, on which masks, bias fields and alignments are estimated."""

import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage

from neurosweep.imaging.image import Image


def coarsen(image: Image, edge: float) -> Image:
    """The image with voxels of about `edge` (in the units of `spacing`) along each axis where they were finer."""
    before = np.array(image.values.shape)
    shape = np.ceil(before * np.minimum(image.spacing / edge, 1) - 0.01).astype(int).clip(1)
    factor = before / shape
    values = regrid(ndimage.gaussian_filter(image.values, (factor - 1) / 2), tuple(shape))
    return Image(
        values, None if image.affine is None else image.affine @ from_matvec(np.diag(factor), (factor - 1) / 2)
    )


def regrid(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Linear interpolation to another grid over the same field of view."""
    return ndimage.zoom(values, np.divide(shape, values.shape), np.float32, 1, "nearest", grid_mode=True)


def distance(mask: np.ndarray, spacing: np.ndarray | float) -> np.ndarray:
    """How far each voxel is from the nearest one in `mask`."""
    return ndimage.distance_transform_edt(~mask, spacing) if mask.any() else np.full(mask.shape, np.inf)


def signed_distance(mask: np.ndarray, edge: float) -> np.ndarray:
    """The distance from the surface of `mask` on a grid of cubes, negative inside."""
    return np.where(mask, edge / 2 - distance(~mask, edge), distance(mask, edge) - edge / 2).astype(np.float32)
