"""From an image to the pixels that a network sees. Training and serving both call `preprocess`."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from neurosweep.errors import UserError
from neurosweep.imaging.config import STEPS, PreprocessConfig
from neurosweep.imaging.image import Image
from neurosweep.imaging.intensity import normalized


def preprocess(image: Image, config: PreprocessConfig) -> np.ndarray:
    """uint8 slices (n, height, width): one for a slice, and those of `config.slices` for a volume."""
    return to_slices(run_steps(image, config), config)


@contextmanager
def naming(file: Path | str) -> Iterator[None]:
    """Say which file an error in the block is about."""
    try:
        yield
    except UserError as error:
        raise type(error)(f"{file}: {error}") from error


def run_steps(image: Image, config: PreprocessConfig) -> Image:
    """The image after the steps, still on its own grid."""
    if image.is_volume:
        extent = image.spacing * image.values.shape
        if extent.min() < 6 or extent.max() > 1000:
            raise UserError(
                f"The volume spans {'×'.join(f'{mm:.3g}' for mm in extent)} mm, which is no head. "
                "Check the voxel size in its header."
            )
        # Every step counts on air being about 0, which it is not in a standardised volume.
        if (air := float(np.percentile(image.values[::2, ::2, ::2], 10))) < 0:
            image = replace(image, values=image.values - air)
    elif config.normalize:  # A volume is normalised when it is cut.
        image = normalized(image)
    for name, options in config.calls():
        image = _run(name, options, image)
    if image.is_volume and config.slices == "hippocampus" and image.fit is None:
        image = _run("register", {}, image)
    return image


def _run(name: str, options: dict[str, Any], image: Image) -> Image:
    step = STEPS.load(name)
    try:
        inspect.signature(step).bind(image, **options)
    except TypeError as error:
        raise UserError(f"The step {name!r} cannot be called with an image and its options: {error}.") from error
    result = step(image, **options)
    if isinstance(result, np.ndarray):
        result = replace(image, values=result)
    if not isinstance(result, Image) or result.values.ndim != image.values.ndim or not np.isfinite(result.values).all():
        raise UserError(f"The step {name!r} must return an Image or an array, finite and with its input's axes.")
    if image.is_volume and result.values.shape != image.values.shape:
        raise UserError(f"The step {name!r} changed a volume's shape. Steps keep the grid; `slices` and `size` cut it.")
    if not image.is_volume and result.values.max() > 2:
        raise UserError(f"The step {name!r} gave values up to {result.values.max():g}. Scale a slice to [0, 1].")
    return replace(result, values=result.values.astype(np.float32, copy=False))


def to_slices(image: Image, config: PreprocessConfig) -> np.ndarray:
    """Cut, resize and round an image that has been through the steps."""
    slices = [image.values]
    if image.is_volume:
        from neurosweep.imaging.slicing import cut

        slices = cut(image, config.cuts(), config.size)
    pictures = [PIL.Image.fromarray(values.astype(np.float32).clip(0, 1)) for values in slices]
    resized = np.array([picture.resize(config.size[::-1], PIL.Image.Resampling.BILINEAR) for picture in pictures])
    return np.rint(resized * 255).astype(np.uint8)
