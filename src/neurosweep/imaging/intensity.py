"""Putting slices on one intensity scale: that of their scan, or one that is free of the scanner's gain."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neurosweep.imaging.image import Image

_MID_GREY = 0.6
# A darker 8-bit picture has too few grey levels left. It stays dark, and is flagged for that.
_MOST_GAIN = 5


def self_scaled(values: np.ndarray) -> Image:
    """A slice in a scanner's units, divided by its brightest value if that exceeds 1."""
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    values -= min(values.min(), 0)
    white = max(values.max(), 1)
    return Image(values / white, white=float(white))


def head_level(values: np.ndarray) -> float:
    """The median intensity of a slice's head. It follows the gain even where the brightest tissue has saturated."""
    sample = values[::2, ::2]
    return float(np.median(sample[sample >= min(sample.mean() / 2, sample.max())]))


def scan_scale(whites: Sequence[float], levels: Sequence[float]) -> tuple[list[float], float]:
    """From each slice's `white` and `head_level`: the gains that put them on the brightest's scale, and their level."""
    gains = [white / max(whites) if white else 1.0 for white in whites]
    return gains, float(np.median(np.multiply(gains, levels)))


def in_scan(image: Image, gain: float, level: float) -> Image:
    """A slice on the scale of its scan, with the digest that it had."""
    return replace(image, values=image.values * np.float32(gain), level=level, hashed=image.content)


def on_one_scale(images: Sequence[Image]) -> list[Image]:
    """The slices of one scan, as bright beside each other as they were in the scanner."""
    if len(images) < 2 or not any(image.white for image in images):
        return list(images)
    gains, level = scan_scale([image.white for image in images], [head_level(image.values) for image in images])
    return [in_scan(image, gain, level) for image, gain in zip(images, gains, strict=True)]


def normalized(image: Image) -> Image:
    """With the head at mid-grey: its scan's, where the slices share a scanner's scale, and else its own."""
    level = image.level or head_level(image.values) or _MID_GREY
    return replace(image, values=(image.values * np.float32(min(_MID_GREY / level, _MOST_GAIN))).clip(0, 1))
