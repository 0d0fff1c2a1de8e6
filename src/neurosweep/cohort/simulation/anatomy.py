"""One simulated T1-weighted head: the MNI template warped, wasted, wrapped in a skull and scanned."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neurosweep.imaging.grids import signed_distance
from neurosweep.imaging.slicing import CENTRE, sample, voxel_points
from neurosweep.imaging.template import height, template

_HIPPOCAMPUS = np.array([[27.0], [-20.0], [-16.0]])
_WAVES = 8


@dataclass(frozen=True)
class Head:
    """One simulated person's anatomy and scanner."""

    atrophy: float
    """0 is healthy and 1 is the last stage."""
    pose: np.ndarray
    """3×4, from millimetres about the brain's centre in the scanner to the same in the template."""
    waves: np.ndarray
    """Radians per millimetre and a phase, (waves, 4), of the sinusoids that make the warp and the bias field."""
    amplitudes: np.ndarray
    """(4, waves): each sinusoid's share in the three displacements and in the logarithm of the bias field."""
    ventricles: float
    """How far, in millimetres, the ventricles reach beyond the template's without any atrophy."""
    skull: float
    grey: float
    gain: float
    noise: float


def draw(atrophy: float, random: np.random.Generator) -> Head:
    """A random head with this much atrophy."""
    turn = Rotation.from_rotvec(random.normal(0, 2, 3), degrees=True).as_matrix()
    return Head(
        atrophy=atrophy,
        pose=np.c_[turn * random.normal(1.05, 0.025, 3), random.normal(0, 1.5, 3)],
        waves=np.c_[random.normal(0, 0.04, (_WAVES, 3)), random.uniform(0, 2 * np.pi, _WAVES)],
        amplitudes=random.normal(0, [[0.7], [0.7], [0.7], [0.015]], (4, _WAVES)),
        ventricles=random.normal(0, 0.4),
        skull=random.uniform(5, 8),
        grey=random.normal(0.62, 0.025),
        gain=random.uniform(0.62, 0.8),
        noise=random.uniform(0.015, 0.04),
    )


def scan(head: Head, points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Intensities in [0, 1] at scanner coordinates (3, ...), with Rician noise."""
    offsets = np.r_[points.reshape(3, -1) - CENTRE[:, None], np.ones((1, points[0].size))]
    fields = head.amplitudes @ np.sin((head.waves @ offsets).astype(np.float32))
    clean = _tissues(head, head.pose @ offsets + CENTRE[:, None] + fields[:3]) * head.gain * np.exp(fields[3])
    real, imaginary = head.noise * random.standard_normal((2, clean.size), np.float32)
    return np.hypot(clean + real, imaginary).clip(0, 1).reshape(points.shape[1:])


def _tissues(head: Head, points: np.ndarray) -> np.ndarray:
    """Intensities at template coordinates (3, n), where white matter is 1."""
    affine, (from_skull, from_ventricles) = height().to_world, _distances()
    level = sample(from_skull, affine, points, outside=99)
    # Outwards from the brain: fluid, bone, skin and fat, air.
    layers = np.cumsum([0, 2, head.skull - 2, 2, 3, 3, 1.5])
    values = np.interp(level, layers, [0.2, 0.1, 0.1, 0.9, 1.2, 0.7, 0])
    inside = level < 1
    points, level = points[:, inside], level[inside]
    grey, white = _shares(points)

    # Sulci open, the ventricles widen and the hippocampi shrink. The template is symmetric, so |x| serves both sides.
    cortex = _step((grey + white - 0.5 - 0.3 * head.atrophy) / 0.07)
    ventricle = _step((head.ventricles + 4 * head.atrophy - sample(from_ventricles, affine, points)) / 0.5)
    radius = np.linalg.norm((np.r_[abs(points[:1]), points[1:]] - _HIPPOCAMPUS) / [[1], [1.8], [0.8]], axis=0)
    horn = _step((7 * head.atrophy - 1 - radius) / 0.6)
    tissue = head.grey + (1 - head.grey) * _step((white - grey) / 0.2)
    values[inside] += (tissue - 0.2) * cortex * (1 - ventricle) * (1 - horn) * _step(-level / 0.5)
    return values


def _step(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(x / 2)


@functools.cache
def _distances() -> tuple[np.ndarray, np.ndarray]:
    """Signed millimetres from the inside of the skull and from the lateral ventricles, on the grid of `height`."""
    brain = height()
    points = voxel_points(brain.values.shape, brain.to_world)
    parts, _ = ndimage.label((sum(_shares(points)) < 0.3) & (brain.values < -22) & (points[2] > -2))
    one_side = parts == np.bincount(parts.ravel())[1:].argmax() + 1
    ventricles = signed_distance(one_side | one_side[::-1], 2)
    return ndimage.gaussian_filter(brain.values, 1.5), ndimage.gaussian_filter(ventricles, 0.7)


def _shares(points: np.ndarray) -> list[np.ndarray]:
    return [sample(tissue.values, tissue.to_world, points) for tissue in (template("gm"), template("wm"))]
