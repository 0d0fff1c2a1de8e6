"""Showing what preprocessing does to scans, before any training."""

import os
import re
from collections import Counter
from pathlib import Path

import nibabel
import numpy as np
import PIL.Image
from nibabel import orientations
from PIL import ImageDraw, ImageOps

from neurosweep.errors import UserError
from neurosweep.imaging.config import PreprocessConfig
from neurosweep.imaging.image import Image
from neurosweep.imaging.preprocess import naming, run_steps, to_slices
from neurosweep.imaging.quality import flags, measure
from neurosweep.imaging.read import read_image
from neurosweep.imaging.slicing import to_mni
from neurosweep.parallel import in_parallel
from neurosweep.progress import log

_TILE, _CAPTION, _COLUMNS, _MOST_PAIRS = 168, 18, 4, 48
Pair = tuple[str, np.ndarray, np.ndarray]


def preview(items: list[Path], config: PreprocessConfig, out: Path) -> None:
    """Write `slices/*.png`, `contact_sheet.png`, and each volume's mask and tissue map where a step makes them."""
    if not items:
        raise UserError("There is no image to preprocess.")
    names = _names(items)
    shown = set(_spread(len(items)))

    def process(index: int) -> tuple[list[Pair], np.ndarray | None]:
        image, name = read_image(items[index]), names[index]
        with naming(items[index]):
            result = run_steps(image, config)
            slices = to_slices(result, config)
        titles = [f"{name}_{plane}{mm:+g}" for plane, mm in config.cuts()] if image.is_volume else [name]
        (out / "slices").mkdir(parents=True, exist_ok=True)
        for title, pixels in zip(titles, slices, strict=True):
            PIL.Image.fromarray(pixels).save(out / "slices" / f"{title}.png")
        for kind, labels in (("mask", result.mask), ("tissue", result.tissue)):
            if image.is_volume and labels is not None:
                _on_input_grid(labels, image, items[index]).to_filename(out / f"{name}_{kind}.nii.gz")
        # The untouched values, cut in the same places: with any `fit`, slicing takes the affine as it is.
        before = Image(image.values, to_mni(result), fit=0) if image.is_volume else image
        pairs = list(zip(titles, to_slices(before, config), slices, strict=True)) if index in shown else []
        return pairs, measure(image, result) if image.is_volume else None

    pairs, measures = zip(*in_parallel(process, range(len(items)), "Preprocessing"), strict=True)
    _contact_sheet([pair for some in pairs for pair in some]).save(out / "contact_sheet.png")
    measured = {item: values for item, values in zip(items, measures, strict=True) if values is not None}
    for item, flag in zip(measured, flags(list(measured.values())), strict=True):
        if flag:
            log.warning("%s: %s.", item, flag)


def _names(items: list[Path]) -> list[str]:
    """Each file's name without its suffix. Names that several share get their folders, and at last a number."""
    root = os.path.commonpath([item.absolute().parent for item in items])
    paths = [item.absolute().relative_to(root) for item in items]
    suffix = re.compile(r"(\.[a-z]\w{1,4})?(\.gz)?$", re.IGNORECASE)
    names = [suffix.sub("", path.name) for path in paths]
    for longer in (lambda i: suffix.sub("", "_".join(paths[i].parts)), lambda i: f"{paths[i].name}_{i + 1}"):
        counts = Counter(name.casefold() for name in names)
        names = [name if counts[name.casefold()] == 1 else longer(i) for i, name in enumerate(names)]
    return names


def _on_input_grid(labels: np.ndarray, image: Image, file: Path) -> nibabel.Nifti1Image:
    """Labels in the voxel order of a NIfTI input, which reading had changed to RAS. Other inputs stay in RAS."""
    volume = nibabel.Nifti1Image(labels.astype(np.uint8), image.affine)
    volume.header.set_xyzt_units("mm")
    if file.name.lower().endswith((".nii", ".nii.gz")):
        stored = orientations.io_orientation(nibabel.load(file).affine)
        return volume.as_reoriented(orientations.ornt_transform(orientations.axcodes2ornt("RAS"), stored))
    return volume


def _spread(count: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, _MOST_PAIRS)).round().astype(int).tolist()


def _contact_sheet(pairs: list[Pair]) -> PIL.Image.Image:
    pairs = [pairs[index] for index in _spread(len(pairs))]
    width, height = 2 * _TILE + 12, _TILE + _CAPTION + 6
    sheet = PIL.Image.new("L", (width * min(len(pairs), _COLUMNS), _CAPTION + height * -(-len(pairs) // _COLUMNS)), 255)
    draw = ImageDraw.Draw(sheet)
    for index, (title, *sides) in enumerate(pairs):
        left, top = index % _COLUMNS * width + 6, index // _COLUMNS * height + _CAPTION
        for offset, heading, pixels in zip((0, _TILE), ("before", "after"), sides, strict=True):
            sheet.paste(ImageOps.pad(PIL.Image.fromarray(pixels), (_TILE, _TILE)), (left + offset, top))
            if index < _COLUMNS:
                draw.text((left + offset + _TILE / 2, 2), heading, 0, anchor="ma", font_size=12)
        draw.text((left, top + _TILE + 2), title[-48:], 0, font_size=12)
    return sheet
