"""How well and how fast subjects are found from pixels, on kaggle-alz and on altered copies of it.

NEUROSWEEP_DATA=... python benchmarks/audit.py [CASE...]

Each case runs `neurosweep audit` as a user would. Every copy has random file names.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import adjusted_rand_score

DATA = Path(os.environ["NEUROSWEEP_DATA"])
TRUTH = pd.read_csv(DATA / "kaggle-alz-subjects.csv")
ANGLES = np.random.default_rng(0).uniform(-20, 20, len(TRUTH))


def same(picture, row):
    return picture


def resized(*sides):
    return lambda picture, row: picture.resize((sides[row.Index % len(sides)],) * 2)


def tenfold():
    """Each copy is turned by an angle that puts its detail out of line with the others."""
    return pd.concat([TRUTH.assign(angle=8 * n - 36) for n in range(10)])


def turned(picture, row):
    return picture.rotate(row.angle, Image.Resampling.BILINEAR)


def people(count):
    return TRUTH[TRUTH["subject"].isin(TRUTH["subject"].drop_duplicates().sample(count, random_state=0))]


# The rows to copy, what is done to each picture, and the JPEG quality.
CASES = {
    "original": None,
    "renamed": (TRUTH, same, 95),
    "128px": (TRUTH, resized(128), 75),
    "mixed-sizes": (TRUTH, resized(64, 128, 224), 75),
    "quality-20": (TRUTH, same, 20),
    "50-people": (people(50), same, 95),
    "5-people": (people(5), same, 95),
    "every-2nd-slice": (TRUTH[TRUTH["slice"] % 2 == 0], same, 95),
    "every-4th-slice": (TRUTH[TRUTH["slice"] % 4 == 0], same, 95),
    "random-80%": (TRUTH.sample(frac=0.8, random_state=0), same, 95),
    "random-50%": (TRUTH.sample(frac=0.5, random_state=0), same, 95),
    "one-image-each": (TRUTH.groupby("subject").sample(random_state=0), same, 95),
    "one-angle": (pd.concat([TRUTH.assign(angle=0), TRUTH.assign(angle=5)]), turned, 90),
    "any-angle": (pd.concat([TRUTH.assign(angle=0), TRUTH.assign(angle=ANGLES)]), turned, 90),
    "tenfold": (tenfold(), turned, 90),
}


def write_copy(folder, rows, change, quality):
    numbers = np.random.default_rng(0).permutation(len(rows))
    paths = [f"{Path(path).parent.as_posix()}/{n}.jpg" for path, n in zip(rows["path"], numbers, strict=True)]
    for row, path in zip(rows.itertuples(), paths, strict=True):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        change(Image.open(DATA / "kaggle-alz" / row.path), row).save(folder / path, quality=quality)
    return rows.assign(path=paths)


def measure(name, scratch):
    folder = scratch / "data" if CASES[name] else DATA / "kaggle-alz"
    truth = write_copy(folder, *CASES[name]) if CASES[name] else TRUTH
    command = [Path(sys.executable).with_name("neurosweep"), "audit", folder, "--json"]
    command += ["--manifest", scratch / "found.csv", "--sheet", scratch / "sheet.png"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        summary = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    seconds = time.perf_counter() - start
    both = truth.merge(pd.read_csv(scratch / "found.csv"), on="path", suffixes=("", "_found"))
    return {
        "case": name,
        "images": summary["images"],
        "people": truth["subject"].nunique(),
        "found": summary["subjects"],
        "wrongly_merged": int((both.groupby("subject_found")["subject"].nunique() - 1).sum()),
        "ari": round(adjusted_rand_score(both["subject"], both["subject_found"]), 3),
        "crossing": summary["crossing_subjects"],
        "subject_level": summary["subject_level"],
        "seconds": round(seconds, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_gb": round(usage.ru_maxrss / 1e6, 2),
    }


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps(measure(name, Path(scratch))), flush=True)
