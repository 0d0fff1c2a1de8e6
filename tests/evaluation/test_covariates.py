import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from neurosweep.evaluation.covariates import available, baseline
from neurosweep.evaluation.metrics import score

CLASSES = ["AD", "CN", "MCI"]


def people(count, seed):
    rng = np.random.default_rng(seed)
    ill = rng.random(count) < 0.25
    columns = {
        "label": np.where(ill, "AD", "MCI"),
        "scan": np.arange(count),
        "subject": np.arange(count),
        "age": (70 + 8 * ill + 6 * rng.normal(size=count)).round(),
        "sex": rng.choice(["F", "M"], count),
        "site": np.where(rng.random(count) < np.where(ill, 0.9, 0.1), "clinic", "campus"),
    }
    return pd.DataFrame(columns).astype(str)


def test_age_alone_is_a_balanced_logistic_regression():
    train, test = (people(400, seed).drop(columns=["sex", "site"]) for seed in (0, 1))
    model = LogisticRegression(class_weight="balanced").fit(train[["age"]].astype(float), train["label"])
    p = baseline(train, test, CLASSES)
    assert p.probabilities[:, [0, 2]] == pytest.approx(model.predict_proba(test[["age"]].astype(float)), abs=0.02)
    assert p.labels.tolist() == [CLASSES.index(label) for label in test["label"]]


def test_a_confounded_site_is_found():
    train, test = people(200, 0), people(400, 1)
    by_age = roc_auc_score(test["label"] == "AD", test["age"].astype(float))
    assert score(baseline(train, test, CLASSES))["auc"] > by_age + 0.05


def test_a_subjects_many_slices_count_once():
    train, test = people(60, 0), people(20, 1)
    repeated = pd.concat([train, *[train[:5]] * 30])
    assert baseline(repeated, test, CLASSES).probabilities == pytest.approx(
        baseline(train, test, CLASSES).probabilities, abs=0.01
    )


def test_missing_and_unseen_values_count_alike():
    train, test = people(100, 0), people(3, 1)
    train.loc[:9, ["age", "site"]] = ""
    test = test.assign(age=["", "n/a", "999"], sex=["", None, "x"], site=["", " ", "elsewhere"])
    p = baseline(train, test, CLASSES)
    assert p.usable
    assert p.logits[0].tolist() == p.logits[1].tolist() == p.logits[2].tolist()


def test_there_is_no_baseline_without_a_covariate_that_varies():
    train = people(30, 0).drop(columns="age").assign(site="one")
    assert available(train) == ["sex"]
    assert baseline(train.assign(sex=""), train, CLASSES) is None
