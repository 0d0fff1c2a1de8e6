"""The audit's contact sheet."""

from pathlib import Path

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont, ImageOps

from neurosweep.cohort.identity.likeness import middle
from neurosweep.files import atomic
from neurosweep.imaging.read import read_image

_TILE, _TITLE, _GAP = 128, 26, 4


def draw_sheet(rows: list[tuple[str, list[tuple[Path, str]]]], out: Path) -> None:
    """Each row is a title, and files with their captions."""
    columns = max(4, *(len(tiles) for _, tiles in rows))
    sheet = Pillow.new("L", (columns * (_TILE + _GAP) + _GAP, len(rows) * (_TILE + _TITLE) + _GAP), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for row, (title, tiles) in enumerate(rows):
        top = row * (_TILE + _TITLE) + _TITLE
        draw.text((_GAP, top - 18), title, "black", font)
        for column, (file, caption) in enumerate(tiles):
            left = _GAP + column * (_TILE + _GAP)
            sheet.paste(_tile(file), (left, top))
            draw.text((left + 3, top + 1), caption, "white", font, stroke_width=1, stroke_fill="black")
    with atomic(out) as scratch:
        sheet.save(scratch, "PNG")


def _tile(file: Path) -> Pillow.Image:
    image = read_image(file)
    values = middle(image)
    picture = Pillow.fromarray(np.interp(values, np.percentile(values, [0, 99.9]), [0, 255]).astype(np.uint8))
    if image.affine is not None:
        width, height = np.linalg.norm(image.affine[:3, :2], axis=0) * picture.size
        picture = picture.resize((_TILE, int(np.clip(_TILE * height / width, 16, 1024))))
    return ImageOps.pad(picture, (_TILE, _TILE))
