"""CSF, grey matter and white matter, from the intensities of a T1 volume."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from neurosweep.errors import UserError
from neurosweep.imaging.alignment import align
from neurosweep.imaging.grids import coarsen, regrid
from neurosweep.imaging.image import Image
from neurosweep.imaging.slicing import sample, voxel_points
from neurosweep.imaging.steps.registration import need_volume
from neurosweep.imaging.steps.stripping import strip_otsu
from neurosweep.imaging.template import template

_FLUID_CUT = 0.4
"""Where tissue begins, on the way from CSF's intensity to grey matter's."""
_TEMPLATE_PULL = 0.3
"""How far the template can move the cut between grey and white, in units of their contrast."""
_LARGEST_SHARE = 5
"""SPM's modulated maps exceed 1."""


def segment(image: Image) -> Image:
    """Label the brain's voxels 1 (CSF), 2 (grey) or 3 (white), stripping the skull first if no step has."""
    return _segment(image, "segment")[0]


def grey_matter(image: Image) -> Image:
    """Segment, and replace each voxel's intensity by its share of grey matter."""
    image, share = _segment(image, "grey_matter")
    return replace(image, values=share, grey=True)


def given_grey_matter(image: Image) -> Image:
    """Take the input as a grey-matter map from SPM (c1, wc1, mwc1) or FSL (pve_1)."""
    need_volume(image, "given_grey_matter")
    if image.values.max() > _LARGEST_SHARE:
        raise UserError(
            "The step 'given_grey_matter' needs a map of grey-matter probabilities, about 0 to 1, and this volume "
            f"reaches {image.values.max():g}. For a T1 scan, use grey_matter in preprocess.steps."
        )
    return replace(image, grey=True)


def _segment(image: Image, step: str) -> tuple[Image, np.ndarray]:
    need_volume(image, step)
    if image.sequence not in (None, "T1"):
        raise UserError(f"The step {step!r} needs a T1 scan, and this one is {image.sequence}. Use another recipe.")
    if image.grey or _is_grey_map(image):
        raise UserError(
            f"The step {step!r} needs a T1 scan, and this is a grey-matter map already. "
            "For such maps, set preprocess.steps to [given_grey_matter, register, smooth]."
        )
    if image.mask is None:
        image = strip_otsu(image)
    assert image.mask is not None
    coarse = coarsen(image, 2)
    inside = coarsen(replace(image, values=image.mask.astype(np.float32)), 2).values > 0.5
    if np.unique(coarse.values[inside]).size < 10:
        raise UserError(f"The step {step!r} found no brain. Check that this is a scan of a head.")
    points = voxel_points(inside.shape, align(coarse)[0])
    grey, white = (sample(prior.values, prior.to_world, points) for prior in (template("gm"), template("wm")))
    pull = _TEMPLATE_PULL * ndimage.gaussian_filter(white - grey, 2 / coarse.spacing)
    gain, levels = _fit(coarse, inside, pull)
    solid, whiteness = _shares(image.values * regrid(gain, image.mask.shape), levels, regrid(pull, image.mask.shape))
    tissue = (_labels(solid, whiteness) + 1) * image.mask
    return replace(image, tissue=tissue), solid * (1 - whiteness) * image.mask


def _fit(image: Image, inside: np.ndarray, pull: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A smooth gain, and the three tissues' intensities under it: k-means in turns with a local least-squares fit."""
    gain = np.full_like(image.values, 1 / np.percentile(image.values[inside], 85))
    levels = np.array([0, 0.75, 1], np.float32)
    for _ in range(5):
        values = image.values * gain
        # A tight mask holds little pure CSF, so its class mean would drift into the cortex.
        levels[0] = np.percentile(values[inside], 1)
        labels = _labels(*_shares(values, levels, pull)) * inside
        levels[1:] = [values[labels == label].mean() if (labels == label).any() else levels[label] for label in (1, 2)]
        expected = levels[labels] * (labels > 0)
        wanted, seen = (ndimage.gaussian_filter(expected * part, 10 / image.spacing) for part in (expected, values))
        gain *= (wanted + 1e-4) / (seen + 1e-4)
    return gain, levels


def _shares(values: np.ndarray, levels: np.ndarray, pull: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of each voxel that is tissue, and the share of that tissue that is white.

    The template has no say in the first, so it cannot paint cortex where atrophy has left fluid.
    """
    fluid, grey, white = levels
    solid = (values - fluid) / (2 * _FLUID_CUT * (grey - fluid))
    return solid.clip(0, 1), ((values - grey) / (white - grey) + pull).clip(0, 1)


def _labels(solid: np.ndarray, whiteness: np.ndarray) -> np.ndarray:
    return (solid > 0.5) * (np.uint8(1) + (whiteness > 0.5))


def _is_grey_map(image: Image) -> bool:
    """Whether the values are probabilities and much of the middle is dark, as white matter is in no T1 scan."""
    coarse = coarsen(image, 3)
    if not 0 < coarse.values.max() <= _LARGEST_SHARE:
        return False
    centre = ndimage.center_of_mass(coarse.values.clip(0))
    offsets = (np.moveaxis(np.indices(coarse.values.shape), 0, -1) - centre) * coarse.spacing
    middle = coarse.values[np.linalg.norm(offsets, axis=-1) < 50]
    return bool(np.mean(middle < 0.35 * np.percentile(middle, 95)) > 0.3)
