"""Bringing slices whose format has no brightest value into [0, 1]."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neurosweep.imaging.image import Image


def self_scaled(values: np.ndarray) -> Image:
    """A slice in a scanner's units, divided by its brightest value if that exceeds 1."""
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    values -= min(values.min(), 0)
    white = max(values.max(), 1)
    return Image(values / white, white=float(white))


def gains(whites: Sequence[float]) -> list[float]:
    """The factors that put the slices of one scan on the scale of the brightest, given each one's `white`."""
    return [white / max(whites) if white else 1.0 for white in whites]


def dimmed(image: Image, gain: float) -> Image:
    """The slice times `gain`, with the digest that it had."""
    return image if gain == 1 else replace(image, values=image.values * np.float32(gain), hashed=image.content)


def on_one_scale(images: Sequence[Image]) -> list[Image]:
    """The slices of one scan, as bright beside each other as they were in the scanner."""
    return list(map(dimmed, images, gains([image.white for image in images])))
