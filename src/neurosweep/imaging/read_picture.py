"""JPEG, PNG, TIFF, BMP and WebP files as grey slices."""

from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image as Pillow
from PIL import ImageOps

from neurosweep.errors import UserError
from neurosweep.imaging import limits
from neurosweep.imaging.image import Image


def read_picture(source: Path | IO[bytes]) -> Image:
    try:
        picture = Pillow.open(source, formats=("JPEG", "PNG", "TIFF", "BMP", "WEBP"))
    except Pillow.DecompressionBombError as error:
        raise limits.TooLarge(f"it has more pixels than the limit of {limits.PIXELS:,}") from error
    except Pillow.UnidentifiedImageError as error:
        raise UserError("its header is damaged") from error
    with picture:
        limits.check(picture.width * picture.height, limits.PIXELS, "pixels")
        if picture.format == "TIFF" and getattr(picture, "is_animated", False):
            raise UserError("it has several pages and no geometry. Save the stack as NIfTI, or a file for each page")
        ImageOps.exif_transpose(picture, in_place=True)
        return Image(_grey(picture))


def _grey(picture: Pillow.Image) -> np.ndarray:
    if picture.mode.startswith("I;16"):
        # Scanners fill 12 of the 16 bits, which would leave 16 grey levels of 256.
        values = np.asarray(picture).astype(np.float32)
        return values / (65535 if values.max() >= 2**14 else max(values.max(), 1))
    if picture.mode in ("I", "F"):
        # These have no brightest value, so they are scaled by their own range where it exceeds [0, 1].
        values = np.nan_to_num(np.asarray(picture).astype(np.float32), posinf=0, neginf=0)
        values -= min(values.min(), 0)
        return values / max(values.max(), 1)
    if picture.has_transparency_data:
        picture = Pillow.alpha_composite(Pillow.new("RGBA", picture.size, "black"), picture.convert("RGBA"))
    return np.asarray(picture.convert("L"), np.float32) / 255
