"""JPEG, PNG, TIFF, BMP and WebP files as grey slices."""

from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image as Pillow
from PIL import ImageOps

from neurosweep.errors import UserError
from neurosweep.imaging import limits
from neurosweep.imaging.image import Image
from neurosweep.imaging.intensity import self_scaled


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
        return _grey(picture)


def _grey(picture: Pillow.Image) -> Image:
    if picture.mode.startswith("I;16"):
        values = np.asarray(picture)
        full_range = values.astype(np.float32) / 65535
        if not (values % 257).any():  # An 8-bit picture that was widened.
            return Image(full_range)
        # Ledgers and bundles of format 1 know a picture of more than 14 bits by its full-range values.
        return replace(self_scaled(values), hashed=full_range if values.max() >= 2**14 else None)
    if picture.mode in ("I", "F"):
        return self_scaled(np.asarray(picture))
    if picture.has_transparency_data:
        picture = Pillow.alpha_composite(Pillow.new("RGBA", picture.size, "black"), picture.convert("RGBA"))
    return Image(np.asarray(picture.convert("L"), np.float32) / 255)
