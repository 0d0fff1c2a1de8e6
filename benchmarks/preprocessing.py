"""Dice of brain masks and tissue maps on the IXI heads, and the time that gm-densenet's preprocessing takes.

NEUROSWEEP_DATA=folder python benchmarks/preprocessing.py
"""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from neurosweep.imaging.config import PreprocessConfig
from neurosweep.imaging.grids import regrid
from neurosweep.imaging.image import Image
from neurosweep.imaging.preprocess import preprocess, run_steps
from neurosweep.imaging.read import read_image
from neurosweep.imaging.steps.stripping import strip_histogram, strip_otsu

DATA = Path(os.environ["NEUROSWEEP_DATA"])
SET_ASIDE = ("IXI015", "IXI034")
GREY = PreprocessConfig(
    steps=["diffuse", "strip_histogram", "correct_bias", "register", "grey_matter", "smooth"],
    slices={"axial": [-16, 0, 16], "coronal": [-32, -20, -8], "sagittal": [-28, 28]},
)
BANDS = {"middle third": (1 / 3, 2 / 3), "middle half": (0.25, 0.75), "all": (0, 1)}


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def score(name):
    head, mask, tissue = (read_image(DATA / "ixi" / f"{name}_{kind}.nii.gz") for kind in ("T1", "brainmask", "tissue"))
    brain, labels = mask.values > 0, tissue.values
    levels = np.flatnonzero(brain.any(axis=(0, 1)))
    height = np.linspace(0, 1, len(levels))
    scores = {}
    for strip in (strip_otsu, strip_histogram):
        scores[f"{strip.__name__}, volume"] = dice(strip(head).mask, brain)
        flat = [dice(strip(Image(np.rot90(head.values[..., z]))).mask, np.rot90(brain[..., z])) for z in levels]
        for band, (low, high) in BANDS.items():
            scores[f"{strip.__name__}, slices: {band}"] = np.mean(flat, where=(height >= low) & (height <= high))
    found = run_steps(head, GREY).tissue
    for label, title in enumerate(("CSF", "grey matter", "white matter"), 1):
        scores[title] = dice((found == label) & (labels != 4), labels == label)
    return scores


def seconds(image):
    start = time.perf_counter()
    preprocess(image, GREY)
    return time.perf_counter() - start


def main():
    head = read_image(DATA / "ixi" / f"{SET_ASIDE[0]}_T1.nii.gz")
    print(f"gm-densenet on one core, first head: {seconds(head):.1f} s at 2 mm")
    fine = Image(regrid(head.values, tuple(2 * np.array(head.values.shape))), head.affine @ np.diag([0.5, 0.5, 0.5, 1]))
    print(f"The same head resampled to 1 mm, {'×'.join(map(str, fine.values.shape))}: {seconds(fine):.1f} s\n")

    names = sorted(file.name.split("_")[0] for file in (DATA / "ixi").glob("*_T1.nii.gz"))
    table = pd.DataFrame({name: score(name) for name in names})
    means = {"tuned on": table.drop(columns=list(SET_ASIDE)), "set aside": table[list(SET_ASIDE)], "all": table}
    print(table.assign(**{title: part.mean(axis=1) for title, part in means.items()}).round(3).to_string())

    bare = [read_image(file) for file in sorted((DATA / "kaggle-alz").rglob("*.jpg"))]
    whole = sum(np.array_equal(strip_otsu(image).values, image.values) for image in bare)
    print(f"\nkaggle-alz has no skulls: stripping leaves {whole:,} of {len(bare):,} slices as they were.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
