"""How often the gate passes a model, over simulated cohorts with a known truth.

    python benchmarks/gate.py [COHORTS]

Each cohort has 200 people and 20 features in place of images. It goes through the product's own split, calibration,
adjustment and gate, with a logistic regression for each fold.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from neurosweep.cohort.splitting.config import SplitConfig
from neurosweep.cohort.splitting.split import split
from neurosweep.evaluation import calibration
from neurosweep.evaluation.covariates import Confounds
from neurosweep.evaluation.gate import verdict, works
from neurosweep.evaluation.metrics import score
from neurosweep.evaluation.predictions import Predictions, concatenate

PEOPLE = 200
# The AUC of the one feature that shows disease, whether another shows age, and the ages of a class's people.
CASES = {
    "no signal": (0.5, False, lambda ill, rng: rng.normal(72, 7, PEOPLE)),
    "age alone, 4 years apart": (0.5, True, lambda ill, rng: rng.normal(70 + 4 * ill, 7)),
    "age alone, 10 years apart": (0.5, True, lambda ill, rng: rng.normal(67 + 10 * ill, 7)),
    "age alone, young controls": (
        0.5,
        True,
        lambda ill, rng: np.where(
            ~ill & (rng.random(PEOPLE) < 0.6), rng.uniform(18, 60, PEOPLE), rng.normal(76, 7, PEOPLE)
        ),
    ),
    "disease": (0.75, False, lambda ill, rng: rng.normal(72, 7, PEOPLE)),
    "disease, 4 years apart": (0.75, False, lambda ill, rng: rng.normal(70 + 4 * ill, 7)),
}


def people(auc, shows_age, ages, rng):
    ill = np.arange(PEOPLE) < 0.4 * PEOPLE
    age, features = ages(ill, rng), rng.normal(size=(PEOPLE, 20))
    features[:, 0] += ill * np.sqrt(2) * norm.ppf(auc)
    if shows_age:
        features[:, 1] = 0.1 * features[:, 1] + (age - 72) / 7
    return ill, age, features


def one(case, test_part, seed):
    """Whether the gate passes, the raw test AUC, and the models' mean AUC on 2,000 new people."""
    rng = np.random.default_rng(seed)
    ill, age, features = people(*CASES[case], rng)
    new_ill, _, new_features = map(np.concatenate, zip(*(people(*CASES[case], rng) for _ in range(10)), strict=True))
    ids = np.arange(PEOPLE).astype(str)
    items = pd.DataFrame({"label": np.where(ill, "b", "a"), "age": age.round().astype(str), "shipped": ""})
    items = items.assign(path=ids, subject=ids, scan=ids, digest=ids, sex=rng.choice(["F", "M"], PEOPLE))
    table = split(items, SplitConfig(test_part=test_part, folds=4, seed=seed)).table
    tested, true = [], []
    for suffix in [f"_{part}" for part in range(5)] if test_part == "all" else [""]:
        fold, test = table[f"fold{suffix}"].to_numpy(), (table[f"split{suffix}"] == "test").to_numpy()
        models, validation = [], []
        for number in range(4):
            train, held = ~test & (fold != number), fold == number
            models.append(LogisticRegression(C=0.1, class_weight="balanced").fit(features[train], ill[train]))
            validation.append(
                Predictions(models[-1].predict_log_proba(features[held]), ill[held], ids[held], ids[held])
            )
        fitted = calibration.fit(concatenate(validation), np.bincount(ill[~test]), [1, 1])
        own, new = (np.mean([m.predict_log_proba(x) for m in models], axis=0) for x in (features[test], new_features))
        found = Predictions(fitted.apply(own), ill[test], ids[test], ids[test])
        tested.append(replace(found, shifts=np.array(fitted.operating_point)))
        true.append(score(Predictions(new, new_ill, *[np.arange(len(new))] * 2))["auc"])
    pooled = replace(concatenate(tested), pooled=np.array(test_part == "all"))
    return verdict(works(pooled, Confounds.of(items))) == "pass", score(pooled)["auc"], np.mean(true)


if __name__ == "__main__":
    cohorts = int(sys.argv[1]) if sys.argv[1:] else 200
    for case in CASES:
        for test_part in "all", 0:
            passed, raw, true = np.mean(Parallel(-1)(delayed(one)(case, test_part, n) for n in range(cohorts)), axis=0)
            print(
                f"{case:28} test_part {test_part!s:4} passes {passed:6.1%}  raw AUC {raw:.3f}  true {true:.3f}",
                flush=True,
            )
