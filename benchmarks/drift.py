"""False alarms and detection on kaggle-alz, over windows of 20 scans of people that the model did not train on.

    python benchmarks/drift.py STUDY [MODEL]

STUDY is a study of kaggle-alz that has been run. MODEL is an alias or a version (default: challenger).
"""

import io
import sys

import numpy as np
import PIL.Image
from scipy import ndimage

import neurosweep
from neurosweep.imaging.image import Image
from neurosweep.imaging.read import read_image
from neurosweep.inference.drift.comparison import compare
from neurosweep.inference.drift.reference import table

WINDOW, CLEAN_DRAWS, SHIFTED_DRAWS = 20, 2000, 200
# `drift PATH`, and what the server's latest-20 window is allowed in the long run at 10 and at 10,000 scans a day.
LEVELS = {"offline": 0.01, "10 a day": 1 / 365, "10,000 a day": 1 / 365_000 / 2}
rng = np.random.default_rng(0)


def jpeg(values, quality):
    PIL.Image.fromarray(np.uint8(values * 255 + 0.5)).save(file := io.BytesIO(), "JPEG", quality=quality)
    return read_image(file.getvalue()).values


def affine(values, matrix):
    centre = (np.array(values.shape) - 1) / 2
    return ndimage.affine_transform(values, matrix, centre - matrix @ centre, order=1)


# Each takes a slice and the number of its scan.
SHIFTS = {
    "none": lambda v, n: v,
    "gamma 1.25": lambda v, n: v**1.25,
    "noise, σ 5": lambda v, n: v + rng.normal(0, 5 / 255, v.shape),
    "blur, σ 0.7": lambda v, n: ndimage.gaussian_filter(v, 0.7),
    "rotation by 5°": lambda v, n: ndimage.rotate(v, 5, reshape=False, order=1),
    "shift of 4 pixels": lambda v, n: np.roll(v, 4, axis=1),
    "vertical flip": lambda v, n: v[::-1],
    "rotation by 5°, either way": lambda v, n: ndimage.rotate(v, 5 * (-1) ** n, reshape=False, order=1),
    "zoom by 3%": lambda v, n: affine(v, np.eye(2) / 1.03),
    "10% darker": lambda v, n: 0.9 * v,
    "bias field, ±10%": lambda v, n: v * np.linspace(0.9, 1.1, v.shape[1]),
    "ghosting, 5%": lambda v, n: 0.95 * v + 0.05 * np.roll(v, len(v) // 2, axis=0),
    "JPEG quality 30": lambda v, n: jpeg(v, 30),
    "horizontal flip": lambda v, n: v[:, ::-1],
    "noise in half of the scans": lambda v, n: v + n % 2 * rng.normal(0, 5 / 255, v.shape),
}


def observe(bundle, scan):
    return bundle.predict([Image(np.float32(np.rint(values.clip(0, 1) * 255)) / 255) for values in scan])


def alarms(clean, shifted, people, draws):
    """The share of draws that raise an alarm at each level. Each draw deals a new reference and a new window."""
    counts = np.zeros(len(LEVELS))
    for _ in range(draws):
        order = rng.permutation(len(clean))
        reference, window = table([clean[n] for n in order[:people]]), table([shifted[n] for n in order[-WINDOW:]])
        for position, level in enumerate(LEVELS.values()):
            if not compare(reference, window, level).drift:
                break
            counts[position] += 1
    return counts / draws


def main(root, model="challenger"):
    study = neurosweep.Study(root)
    bundle, items = study.model(model), study.outputs().items
    reference = bundle.reference
    held_out = items[items["split"].isin(["test", "validation"])].groupby("subject")["file"]
    scans = [[read_image(study.root / file).values for file in files] for _, files in held_out]
    print(f"{bundle.card.name}, {len(scans)} held-out people. Alarms with a reference of 40 and of 60, at each level:")
    print(f"{'':28}{''.join(f'{name:>16}' for name in LEVELS)}{'scans unlike':>14}{'slices unlike':>15}")
    for name, shift in SHIFTS.items():
        seen = [observe(bundle, [shift(values, n) for values in scan]) for n, scan in enumerate(scans)]
        signals = [bundle.signals(each) for each in seen]
        if name == "none":
            clean = signals
        small, large = (alarms(clean, signals, n, CLEAN_DRAWS if name == "none" else SHIFTED_DRAWS) for n in (40, 60))
        unlike = np.mean([bool(reference.outline.warnings(each.measures)) for each in seen])
        lone = np.mean([bool(reference.outline.warnings(row[None])) for each in seen for row in each.measures])
        rates = "".join(f"{a:9.1%}{b:7.1%}" for a, b in zip(small, large, strict=True))
        print(f"{name:28}{rates}{unlike:14.1%}{lone:15.1%}", flush=True)
    for count in 16, 8, 2:
        parts = [[scan[n] for n in rng.choice(len(scan), count, replace=False)] for scan in scans]
        signals = [bundle.signals(observe(bundle, part)) for part in parts]
        print(f"No shift, {count} random slices a scan: {alarms(clean, signals, 60, 500)[0]:.1%} offline")


if __name__ == "__main__":
    main(*sys.argv[1:])
