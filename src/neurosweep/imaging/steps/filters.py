"""Contrast and noise filters, for slices and volumes. Lengths are millimetres in a volume and pixels in a slice."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import ndimage

from neurosweep.imaging.image import Image


def stretch(image: Image, clip: Annotated[float, Field(ge=0, lt=50)] = 0) -> Image:
    """Map the darkest value to 0 and the brightest to 1, after saturating `clip` percent at each end."""
    low, high = np.percentile(image.values, [clip, 100 - clip]).tolist()
    return replace(image, values=((image.values - low) / (high - low or 1)).clip(0, 1))


def median(image: Image, size: Annotated[int, Field(ge=1, le=9)] = 3) -> Image:
    """The median of each size×size neighbourhood, within the axial plane in a volume."""
    return replace(image, values=ndimage.median_filter(image.values, size, axes=(0, 1)))


def smooth(image: Image, fwhm: Annotated[float, Field(gt=0, le=50)] = 4) -> Image:
    """A Gaussian blur with this full width at half maximum."""
    return replace(image, values=ndimage.gaussian_filter(image.values, fwhm / np.sqrt(8 * np.log(2)) / image.spacing))


def diffuse(
    image: Image,
    iterations: Annotated[int, Field(ge=1, le=100)] = 3,
    edge: Annotated[float, Field(gt=0)] = 0.05,
) -> Image:
    """Anisotropic diffusion (Perona and Malik 1990): a difference d between neighbours flows as d·exp(−d²/2k²).

    k is `edge` times the 99th percentile of the image. Noise below k is smoothed, and edges above it are kept.
    """
    values = image.values.copy()
    scale = float(edge * np.percentile(values, 99)) or 1
    rates = (image.spacing.min() / image.spacing) ** 2 / (2 * values.ndim + 1)
    for _ in range(iterations):
        differences = [np.diff(values, axis=axis) for axis in range(values.ndim)]
        for axis, flow in enumerate(differences):
            flow *= float(rates[axis]) * np.exp(-0.5 * (flow / scale) ** 2)
            values.swapaxes(0, axis)[:-1] += flow.swapaxes(0, axis)
            values.swapaxes(0, axis)[1:] -= flow.swapaxes(0, axis)
    return replace(image, values=values)
