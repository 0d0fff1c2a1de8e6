import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.metrics import specificity_score
from scipy.special import log_softmax
from sklearn import metrics as sk

from neurosweep.evaluation.curves import reliability, roc
from neurosweep.evaluation.metrics import METRICS, score
from neurosweep.evaluation.predictions import Predictions


def rows(probabilities, labels):
    with np.errstate(divide="ignore"):
        return Predictions(np.log(probabilities), labels, np.arange(len(labels)), np.arange(len(labels)))


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@given(st.lists(st.integers(0, 30), min_size=2, max_size=5).filter(lambda n: np.count_nonzero(n) > 1), st.booleans())
def test_metrics_match_scikit_learn_with_ties_and_absent_classes(cohort, counts, ties):
    p = cohort(counts)
    p = replace(p, logits=p.logits.round()) if ties else p
    y, called, present = p.labels, p.logits.argmax(axis=1), np.flatnonzero(counts)
    precision, recall, f1, _ = sk.precision_recall_fscore_support(y, called, labels=present, zero_division=np.nan)
    expected = {
        "accuracy": sk.accuracy_score(y, called),
        "balanced_accuracy": sk.balanced_accuracy_score(y, called),
        "precision": None if np.isnan(precision).any() else precision.mean(),
        "recall": recall.mean(),
        "specificity": specificity_score(y, called, labels=present, average=None).mean(),
        "f1": f1.mean(),
        "kappa": sk.cohen_kappa_score(y, called),
        "auc": np.mean([sk.roc_auc_score(y == k, p.probabilities[:, k]) for k in present]),
        "loss": sk.log_loss(y, p.probabilities, labels=range(len(counts))),
    }
    assert {name: score(p)[name] for name in expected} == pytest.approx(expected)


def test_calibration_error_and_reliability_by_hand():
    p = rows([[0.95, 0.05], [0.95, 0.05], [0.35, 0.65], [0.35, 0.65], [0.65, 0.35]], [0, 1, 1, 1, 0])
    assert score(p)["calibration_error"] == pytest.approx(2 / 5 * 0.45 + 3 / 5 * 0.35)
    curve = reliability(p)
    assert curve == {"confidence": pytest.approx([0.65, 0.95]), "accuracy": [1, 0.5], "rows": [3, 2]}


def test_the_area_under_the_roc_curves_is_the_auc(cohort):
    p = cohort([20, 0, 15, 9])
    curves = roc(p, "abcd")
    assert list(curves) == ["a", "c", "d"]
    areas = [np.trapezoid(curve["true_positive_rate"], curve["false_positive_rate"]) for curve in curves.values()]
    assert np.mean(areas) == pytest.approx(score(p)["auc"])


def test_what_is_undefined_is_none():
    one_class = score(rows([[0.9, 0.1], [0.8, 0.2]], [0, 0]))
    assert {name for name, value in one_class.items() if value is None} == {"specificity", "kappa", "auc"}
    constant = score(rows([[0.9, 0.1]] * 2, [0, 1]))
    assert (constant["precision"], constant["auc"], constant["kappa"]) == (None, 0.5, 0)


@pytest.mark.parametrize("logits", [[[np.nan, 0]], [[np.inf, 0]], np.zeros((0, 2))])
def test_a_diverged_model_or_no_rows_has_no_score(logits):
    zeros = np.zeros(len(logits))
    assert score(Predictions(logits, zeros, zeros, zeros).by_scan()) == dict.fromkeys(METRICS)


def test_a_probability_of_zero_keeps_the_loss_finite():
    assert score(rows([[1.0, 0.0], [1.0, 0.0]], [0, 1]))["loss"] == pytest.approx(50)


def test_a_scan_averages_its_slices_log_probabilities():
    logits = np.array([[3.0, 0], [1, 2], [10, 14]])
    scans = Predictions(logits, [1, 0, 1], ["b", "a", "b"], ["y", "x", "y"]).by_scan()
    each = log_softmax(logits, axis=1)
    assert scans.logits == pytest.approx(np.array([each[1], (each[0] + each[2]) / 2]))
    assert (scans.labels.tolist(), scans.subjects.tolist()) == ([0, 1], ["x", "y"])


def test_a_constant_model_is_at_chance_whatever_the_number_of_slices():
    scans = np.repeat(np.arange(40), np.arange(40) + 1)
    assert score(Predictions(np.tile([0.3, 0.1], (len(scans), 1)), scans > 20, scans, scans).by_scan())["auc"] == 0.5


@pytest.mark.parametrize("labels", [[0], [0, 2], [0, -1]])
def test_labels_that_do_not_fit_the_logits_are_refused(labels):
    with pytest.raises(ValueError, match=r"[Ll]abel"):
        Predictions(np.zeros((2, 2)), labels, [0, 1], [0, 1])


def test_scoring_and_applying_a_calibration_load_nothing_heavy():
    code = "import sys, neurosweep.evaluation.intervals, neurosweep.evaluation.calibration; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy", "sklearn", "pandas", "torch"} & set(loaded)
