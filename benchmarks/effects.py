"""How often `effects` reports an effect in simulated sweeps with and without one, and how long it takes.

Usage: python benchmarks/effects.py [REPEATS]
"""

import sys
import time
from itertools import product

import numpy as np
from scipy.special import ndtri

from neurosweep.evaluation.effects import Outcome, effects
from neurosweep.evaluation.predictions import Predictions


def simulate(rng, shape=(4, 4, 2), seeds=1, folds=5, subjects=160, metric="auc", luck=0.04, true=None, **faults):
    """A sweep on two classes whose expected metric is 0.72 plus `true(values)`.

    A subject's score has a part common to all models, a part for each axis value and a part for each training. Luck
    moves the metric of a whole training, one per fold and seed. Faults: `missing` is the share of combinations
    that fail, and `erratic` multiplies the luck of the first value of the first axis.
    """
    ids = np.arange(subjects)
    labels = (ids // folds % 5 < 2).astype(int)
    common, by_value = rng.normal(size=subjects), [rng.normal(size=(size, subjects)) for size in shape]
    outcomes = []
    for values in product(*map(range, shape)):
        if rng.random() < faults.get("missing", 0):
            continue
        shared = sum(part[value] for part, value in zip(by_value, values, strict=True)) / np.sqrt(len(shape))
        runs = []
        for _ in range(seeds):
            spread = luck * (faults.get("erratic", 1) if values[0] == 0 else 1)
            target = np.clip(
                0.72 + (true(values) if true else 0) + spread * rng.normal(size=folds)[ids % folds], 0.01, 0.99
            )
            gap = ndtri(target) * (np.sqrt(2) if metric == "auc" else 2)
            noise = np.sqrt([0.7, 0.1, 0.2]) @ [common, shared, rng.normal(size=subjects)]
            p = Predictions(np.outer(gap * (labels - 0.5) + noise, [0, 1]), labels, ids, ids)
            runs.append([p.take(ids % folds == fold) for fold in range(folds)])
        outcomes.append(Outcome({f"axis{axis}": value for axis, value in enumerate(values)}, runs))
    return outcomes


def reports_an_effect(result):
    return any(effect["measurable"] for effect in result["main"] + result["interactions"])


SWEEPS = {
    "4×4×2, 1 seed, 5 folds": {},
    "4×4×2, 1 seed, 1 fold of 40": {"folds": 1, "subjects": 40},
    "4×4×2, 3 seeds, 1 fold of 40": {"seeds": 3, "folds": 1, "subjects": 40},
    "4×4×2, 2 seeds, 5 folds": {"seeds": 2},
    "4×4×2, 1 seed, balanced accuracy": {"metric": "balanced_accuracy"},
    "4×4×2, 1 seed, 15% missing": {"missing": 0.15},
    "4×4×2, 1 seed, one value 3× as noisy": {"erratic": 3},
    "4×2, 1 seed, 5 folds": {"shape": (4, 2)},
    "4×2, 1 seed, 1 fold of 40": {"shape": (4, 2), "folds": 1, "subjects": 40},
    "4, 3 seeds, 5 folds": {"shape": (4,), "seeds": 3},
    "2, 1 seed, 5 folds": {"shape": (2,)},
    "2, 2 seeds, 1 fold of 40": {"shape": (2,), "seeds": 2, "folds": 1, "subjects": 40},
}


def main(repeats):
    print(f"{'sweep':40}{'false effect':>14}{'false gap to best':>19}{'12 points found':>17}  noise from")
    for name, options in SWEEPS.items():
        rng, metric = np.random.default_rng(0), options.get("metric", "auc")
        null = [effects(simulate(rng, **options), metric) for _ in range(repeats)]
        planted = [
            effects(simulate(rng, true=lambda values: -0.12 * (values[0] == 1), **options), metric)
            for _ in range(repeats // 4)
        ]
        false = np.mean([reports_an_effect(result) for result in null])
        untied = np.mean([not all(row["tied"] for row in result["combinations"]) for result in null])
        found = np.mean(
            [any(row["value"] == 1 and row["measurable"] for row in r["main"][0]["differences"]) for r in planted]
        )
        print(f"{name:40}{false:14.1%}{untied:19.1%}{found:17.0%}  {null[0]['noise']}", flush=True)
    for shape in (4, 4, 2), (5, 5, 5, 4):
        outcomes, start = simulate(np.random.default_rng(0), shape, seeds=3), time.process_time()
        effects(outcomes, "auc")
        print(f"{len(outcomes)} combinations, 3 seeds, 5 folds: {time.process_time() - start:.2f} CPU s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
