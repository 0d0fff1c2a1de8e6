"""Affine alignment to the MNI template by Gauss–Newton steps, after Ashburner et al. 1997."""

import functools
from collections.abc import Iterator

import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neurosweep.imaging.grids import coarsen
from neurosweep.imaging.image import Image
from neurosweep.imaging.slicing import CENTRE, brightest, centred, sample
from neurosweep.imaging.template import height, template

_STEPS = 12
# The template is larger than most brains, and a start that is too large can settle on the scalp.
_STARTS = [
    from_matvec(scale * Rotation.from_euler("x", pitch, degrees=True).as_matrix(), CENTRE)[:3]
    for scale in (0.78, 0.92)
    for pitch in (-20, 0, 20)
]


def align(image: Image) -> tuple[np.ndarray, float]:
    """The map from voxel indices to MNI millimetres, and the correlation with the template that it reaches.

    The comparison covers the template's brain and a thin dark rim, so it suits scans with and without a skull.
    """
    coarse = coarsen(image, 3)
    start = centred(coarse)
    # Unclipped, fat would rule the fit.
    scan = Image((coarse.values / brightest(coarse.values, start)).clip(0, 1), start, grey=image.grey)
    _, rough = max(_refine(scan, _STARTS, 5), key=lambda result: result[0])
    [(fit, matrix)] = _refine(scan, [rough], 2)
    to_scan = np.r_[matrix, [[0, 0, 0, 1]]] @ from_matvec(np.eye(3), -CENTRE)
    return np.linalg.inv(to_scan) @ start @ np.linalg.inv(coarse.to_world) @ image.to_world, fit


def _refine(scan: Image, starts: list[np.ndarray], blur: float) -> Iterator[tuple[float, np.ndarray]]:
    """For each 3×4 map from the template to the scan, the correlation and the map at the nearest optimum."""
    points, target = _target(scan.grey, blur)
    blurred = ndimage.gaussian_filter(scan.values, blur / scan.spacing)
    slopes = np.einsum("ji,j...->i...", np.linalg.inv(scan.to_world[:3, :3]), np.gradient(blurred))
    for matrix in starts:
        for _ in range(_STEPS):
            moved = np.einsum("ij,jn", matrix, points)
            seen, *slope = (sample(volume, scan.to_world, moved) for volume in (blurred, *slopes))
            # An offset, and a gain that varies linearly in space, absorb contrast and most of the bias field.
            intensity = np.r_[seen * points, points[3:]]
            weights = _least_squares(intensity, target)
            predicted = np.einsum("i,in", weights, intensity)
            motion = (np.array(slope)[:, None] * np.einsum("i,in", weights[:4], points) * points).reshape(12, -1)
            step = _least_squares(np.r_[motion, intensity], target - predicted)
            matrix = _plausible(matrix + step[:12].reshape(3, 4))
        yield float(np.sign(weights[3]) * predicted.std() / target.std()), matrix


def _least_squares(rows: np.ndarray, target: np.ndarray) -> np.ndarray:
    # BLAS orders its sums by the number of threads, and einsum does not: serving must repeat training's pixels.
    return np.linalg.lstsq(np.einsum("in,jn", rows, rows), np.einsum("in,n", rows, target))[0]


def _plausible(matrix: np.ndarray) -> np.ndarray:
    """The nearest map that stretches no direction beyond what heads do."""
    left, scales, right = np.linalg.svd(matrix[:, :3])
    return np.c_[left * scales.clip(0.7, 1.2) @ right, matrix[:, 3]]


@functools.cache
def _target(grey: bool, blur: float) -> tuple[np.ndarray, np.ndarray]:
    """Homogeneous points (4, n) about the brain's centre, and the blurred template at them."""
    step = 4 if blur > 2 else 2
    voxels = np.argwhere(height().values[::step, ::step, ::step] < 3) * step
    points = height().to_world[:3] @ np.c_[voxels, np.ones(len(voxels))].T
    coarse = coarsen(template("gm" if grey else "t1"), 3)
    target = sample(ndimage.gaussian_filter(coarse.values, blur / coarse.spacing), coarse.to_world, points)
    return np.r_[points - CENTRE[:, None], np.ones((1, len(target)))], target
