"""Coverage of the 95% intervals and the gain from calibration on simulated cohorts, and the time of `summarize`.

Usage: python benchmarks/intervals.py [REPEATS]
"""

import sys
import time

import numpy as np
import pandas as pd

from neurosweep.evaluation.calibration import fit
from neurosweep.evaluation.intervals import difference, intervals
from neurosweep.evaluation.metrics import score
from neurosweep.evaluation.predictions import Predictions
from neurosweep.evaluation.summary import summarize

# Subjects per class, and the distance between classes.
COHORTS = [((3, 3), 1.5), ((20, 20), 0.8), ((20, 20), 2.0), ((30, 4), 1.5), ((20, 14, 6), 1.0), ((100, 100), 0.8)]
SHOWN = ("balanced_accuracy", "auc", "kappa", "loss", "calibration_error")


def simulate(rng, counts, gap, slices=1):
    """Two correlated models on the same subjects. The first is the better, and is calibrated for even classes."""
    subjects = np.arange(sum(counts)).repeat(slices)
    labels = np.repeat(np.arange(len(counts)), counts)[subjects]
    noise, other = rng.normal(size=(2, sum(counts), len(counts)))[:, subjects]
    return [
        Predictions(size * (size * np.eye(len(counts))[labels] + error), labels, subjects, subjects)
        for size, error in [(gap, noise), (0.8 * gap, 0.9 * noise + np.sqrt(0.19) * other)]
    ]


def coverage(rng, repeats):
    print("subjects, true AUC:", *SHOWN, *(f"paired {name}" for name in SHOWN[:2]), sep="  ")
    for counts, gap in COHORTS:
        truth, other = map(score, simulate(rng, np.array(counts) * (300_000 // sum(counts)), gap))
        targets = [truth[name] for name in SHOWN] + [truth[name] - other[name] for name in SHOWN[:2]]
        covered = []
        for _ in range(repeats):
            a, b = simulate(rng, counts, gap)
            found = intervals(a)
            ends = [found[name] for name in SHOWN] + [difference(a, b, name)[1:] for name in SHOWN[:2]]
            covered.append([low <= target <= high for (low, high), target in zip(ends, targets, strict=True)])
        print(f"{counts}, {truth['auc']:.2f}:", *(f"{share:.1%}" for share in np.mean(covered, axis=0)), flush=True)


def calibration(rng, repeats):
    """The model was trained on even classes, and is served where they occur as 10:7:3."""
    mix = np.array([10, 7, 3])

    def distorted(counts, gap, sharpness):
        p = simulate(rng, counts, gap)[0]
        logits = sharpness * (p.logits if gap else rng.normal(size=p.logits.shape))
        return Predictions(logits, p.labels, p.scans, p.subjects)

    def loss(p, logits):
        return score(Predictions(logits, p.labels, p.scans, p.subjects))["loss"]

    print("model: loss uncalibrated, calibrated on 20 scans, on 40 scans, on 20,000 scans")
    for name, *model in ("calibrated", 1, 1), ("overconfident", 1, 4), ("separable", 4, 1), ("at chance", 0, 3):
        test = distorted(mix * 100, *model)
        losses = [
            np.mean(
                [loss(test, fit(distorted(mix * n, *model), mix, [1] * 3).apply(test.logits)) for _ in range(times)]
            )
            for n, times in [(1, repeats), (2, repeats), (1000, 1)]
        ]
        print(f"{name}:", *(f"{value:.3f}" for value in [loss(test, test.logits), *losses]), flush=True)


def timing(rng):
    for each, slices in (10, 32), (750, 1):
        p = simulate(rng, [each] * 4, 1, slices)[0]
        table = pd.DataFrame({"age": 60 + p.subjects % 35, "sex": p.subjects % 2, "site": p.subjects % 3}).astype(str)
        start = time.process_time()
        summarize(p, list("abcd"), table)
        print(f"summarize, {len(p)} rows of {4 * each} subjects, 3 columns: {time.process_time() - start:.2f} CPU s")


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    coverage(np.random.default_rng(0), repeats)
    calibration(np.random.default_rng(0), repeats)
    timing(np.random.default_rng(0))
