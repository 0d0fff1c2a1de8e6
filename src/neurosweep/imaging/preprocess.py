"""From an image to the pixels that a network sees. Training and serving both call `preprocess`."""

import numpy as np
import PIL.Image

from neurosweep.imaging.config import STEPS, PreprocessConfig
from neurosweep.imaging.image import Image


def preprocess(image: Image, config: PreprocessConfig) -> np.ndarray:
    """uint8 slices (n, height, width): one for a slice, and those of `config.slices` for a volume."""
    return to_slices(run_steps(image, config), config)


def run_steps(image: Image, config: PreprocessConfig) -> Image:
    for name, options in config.calls():
        image = STEPS.load(name)(image, **options)
    return image


def to_slices(image: Image, config: PreprocessConfig) -> np.ndarray:
    slices = [image.values]
    if image.is_volume:
        from neurosweep.imaging.slicing import cut

        slices = cut(image, config.cuts(), config.size)
    pictures = [PIL.Image.fromarray(values.astype(np.float32).clip(0, 1)) for values in slices]
    resized = np.stack([picture.resize(config.size[::-1], PIL.Image.Resampling.BILINEAR) for picture in pictures])
    return np.rint(resized * 255).astype(np.uint8)
