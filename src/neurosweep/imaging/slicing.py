"""Cutting a volume into slices at positions in millimetres."""

import numpy as np
from scipy import ndimage

from neurosweep.errors import UserError
from neurosweep.imaging.config import Plane
from neurosweep.imaging.image import Image

FIELD_MM = 224
"""What the longer side of a slice spans."""
CENTRE = np.array([0.0, -18.0, 12.0])
"""The middle of the brain in MNI millimetres, which slices are centred on."""
# The world axes along a slice's normal, rows and columns. Rows and columns run against their axes, which shows
# anterior or superior at the top and the subject's right (in a sagittal slice, the nose) on the left.
_AXES = {"axial": (2, 1, 0), "coronal": (1, 2, 0), "sagittal": (0, 2, 1)}


def plane_points(plane: Plane, position: float, shape: tuple[int, int]) -> np.ndarray:
    """The MNI coordinates, (3, height, width), of a slice's pixels."""
    normal, *within = _AXES[plane]
    points = np.empty((3, *shape))
    points[normal] = position
    for axis, index, length in zip(within, np.indices(shape), shape, strict=True):
        points[axis] = CENTRE[axis] - (index - (length - 1) / 2) * FIELD_MM / max(shape)
    return points


def voxel_points(shape: tuple[int, ...], affine: np.ndarray) -> np.ndarray:
    """The world coordinates, (3, *shape), of a volume's voxels."""
    return np.einsum("ij,j...->i...", affine[:3, :3], np.indices(shape)) + affine[:3, 3, None, None, None]


def sample(values: np.ndarray, affine: np.ndarray, points: np.ndarray, outside: float = 0) -> np.ndarray:
    """Trilinear interpolation of a volume at world coordinates (3, ...)."""
    inverse = np.linalg.inv(affine)
    voxels = np.einsum("ij,jn->in", inverse[:3, :3], points.reshape(3, -1)) + inverse[:3, 3:]
    return ndimage.map_coordinates(values, voxels, np.float32, order=1, cval=outside).reshape(points.shape[1:])


def brightest(values: np.ndarray, affine: np.ndarray) -> float:
    """About the intensity of the brain's brightest tissue. Taken from its middle, since fat can be far brighter."""
    middle = sample(values, affine, np.mgrid[-40:41:4, -40:41:4, -30:41:4] + CENTRE[:, None, None, None])
    return float(np.percentile(middle, 95)) or 1


def centred(image: Image) -> np.ndarray:
    """The volume's affine, shifted so that the head lies about where it would in MNI space."""
    step = np.maximum(np.round(3 / image.spacing), 1).astype(int)
    coarse = image.values[:: step[0], :: step[1], :: step[2]]
    voxels = np.argwhere(coarse >= min(coarse.mean(), coarse.max())) * step
    points = voxels @ image.to_world[:3, :3].T + image.to_world[:3, 3]
    # Scans differ in how much neck they include, so only the top of the head counts.
    top = points[points[:, 2] > np.percentile(points[:, 2], 99.5) - 120]
    affine = image.to_world.copy()
    affine[:3, 3] += (0, -18, 11) - top.mean(axis=0)
    return affine


def to_mni(image: Image) -> np.ndarray:
    """The affine that slices are cut by."""
    return centred(image) if image.fit is None else image.to_world


def cut(image: Image, cuts: list[tuple[Plane, float]], size: tuple[int, int]) -> list[np.ndarray]:
    """Slices of a volume with square pixels and the proportions of `size`, scaled to about [0, 1]."""
    affine = to_mni(image)
    white = 1 if image.grey else 1.25 * brightest(image.values, affine)
    # Sampling more coarsely than a millimetre would alias; the caller shrinks the slices with a filter.
    zoom = -(-FIELD_MM // max(size))
    slices = []
    for plane, position in cuts:
        values = sample(image.values, affine, plane_points(plane, position, (size[0] * zoom, size[1] * zoom)))
        if not values.any():
            raise UserError(
                f"The {plane} slice at {position:g} mm is empty. Give a scan of the whole head, "
                "or choose other positions in preprocess.slices."
            )
        slices.append(values / white)
    return slices
