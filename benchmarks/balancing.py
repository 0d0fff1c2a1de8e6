"""SMOTEENN as a plan beside imbalanced-learn on the pixels, and the growth from 6,400 to 64,000 images.

    NEUROSWEEP_DATA=... python benchmarks/balancing.py [peer|growth|projection] [--every N]

Each timed job has its own process, for its peak memory (mapped images included). Times leave out imports.
"""

import argparse
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.combine import SMOTEENN
from PIL import Image
from scipy import sparse

from neurosweep.cohort.balancing.blend import blend
from neurosweep.cohort.balancing.config import BalanceConfig
from neurosweep.cohort.balancing.part import Part
from neurosweep.cohort.balancing.plans import make_plans
from neurosweep.cohort.balancing.space import Space
from neurosweep.cohort.splitting.config import SplitConfig
from neurosweep.cohort.splitting.split import split


def measured(job, *arguments):
    start, cpu = time.perf_counter(), time.process_time()
    result = job(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return result, time.perf_counter() - start, time.process_time() - cpu, peak


def run(name, job, *arguments):
    # A spawned process would inherit this one's peak memory; one from the fork server does not.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        result, seconds, cpu, peak = pool.submit(measured, job, *arguments).result()
    print(f"{name:<32}{seconds:8.1f} s{cpu:8.1f} CPU s{peak:7.2f} GB", flush=True)
    return result, seconds, peak


def as_plan(stack, table, config):
    slices = split(table.assign(digest=table["path"], shipped=""), config).table
    return make_plans(np.load(stack, mmap_mode="r"), slices, [BalanceConfig()], config)[0]


def on_pixels(stack, table):
    pixels = np.load(stack).reshape(len(table), -1).astype(np.float32)
    pixels, labels = SMOTEENN(random_state=0).fit_resample(pixels, pd.factorize(table["label"], sort=True)[0])
    return pixels[:, ::37].copy(), labels  # Enough of each row to compare, without timing a transfer of gigabytes.


def peer(images, table, stack):
    np.save(stack, images)
    plan, seconds, peak = run(f"plan, {len(table):,} images", as_plan, stack, table, SplitConfig(protocol="paper"))
    (pixels, labels), peer_seconds, peer_peak = run("imbalanced-learn on pixels", on_pixels, stack, table)
    ours = blend(images.reshape(len(images), 1, -1)[:, :, ::37], plan)[:, 0]
    same = np.array_equal(plan["label"], labels) and np.allclose(ours, pixels, atol=1e-3)
    print(f"{peer_seconds / seconds:.1f}x as fast in {peak / peer_peak:.0%} of the memory")
    print(f"{len(plan):,} rows against {len(labels):,}; the same rows: {same}")


def growth(images, table, stack):
    """Split and balance at 224x224. Further people are shifted copies of the real ones."""
    images = np.stack([Image.fromarray(image).resize((224, 224)) for image in images])
    times = []
    for copies in (1, 10):
        array = np.lib.format.open_memmap(stack, "w+", np.uint8, (copies * len(images), 224, 224))
        for copy, rows in enumerate(np.split(array, copies)):
            rows[:] = np.roll(images, (copy % 3 * 5, copy // 3 * 5), (1, 2))
        array.flush()
        tables = [table.assign(path=f"{n}/" + table["path"], subject=f"{n}/" + table["subject"]) for n in range(copies)]
        many = pd.concat(tables, ignore_index=True)
        times.append(run(f"split and plan, {len(many):,} images", as_plan, stack, many, SplitConfig())[1])
    print(f"Ten times the images take {times[1] / times[0]:.1f}x the time")


def projection(images, table, stack):
    rows = np.arange(len(images))
    space, identity = Space(images, rows), sparse.eye_array(len(rows), format="csr")
    found = []
    for space.projected in (False, True):
        found.append(Part(rows, rows, rows, space).neighbours(5).fit(identity).kneighbors(identity)[:, 1:])
    norms = space.gram.diagonal()
    exact, near = (np.sqrt(norms[:, None] + norms[each] - 2 * space.gram[rows[:, None], each]).mean() for each in found)
    shared = (found[0][:, :, None] == found[1][:, None]).any(2).mean()
    print(f"The projection finds {shared:.0%} of the 5 nearest images; its picks are {near / exact - 1:.1%} farther")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peer, growth, projection)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    parser.add_argument("--every", type=int, default=1, help="use every Nth image, for a quick look")
    options = parser.parse_args()
    data = Path(os.environ["NEUROSWEEP_DATA"])
    table = pd.read_csv(data / "kaggle-alz-subjects.csv").sort_values(["subject", "path"])[:: options.every]
    table = table.sort_values("path", ignore_index=True)
    images = np.stack([np.asarray(Image.open(data / "kaggle-alz" / path).convert("L")) for path in table["path"]])
    with tempfile.TemporaryDirectory() as folder:
        for name in [options.part] if options.part else parts:
            parts[name](images, table, Path(folder) / "images.npy")
