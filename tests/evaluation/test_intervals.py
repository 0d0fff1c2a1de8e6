from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from neurosweep.evaluation.intervals import above_chance, difference, intervals, with_classes
from neurosweep.evaluation.metrics import score
from neurosweep.evaluation.predictions import Predictions


def test_a_large_sample_agrees_with_a_classical_stratified_bootstrap(cohort):
    p = cohort([300, 200])
    sides = [p.probabilities[p.labels == k, 1] for k in (0, 1)]

    def auc(negative, positive, axis):
        return stats.mannwhitneyu(positive, negative, axis=axis).statistic / (300 * 200)

    def balanced(negative, positive, axis):
        return ((negative < 0.5).mean(axis) + (positive > 0.5).mean(axis)) / 2

    for name, statistic in {"auc": auc, "balanced_accuracy": balanced}.items():
        expected = stats.bootstrap(sides, statistic, n_resamples=2000, method="percentile", rng=0).confidence_interval
        assert intervals(p)[name] == pytest.approx(list(expected), abs=0.006)


def test_copies_of_a_subjects_slices_add_no_confidence(cohort):
    p = cohort([12, 8, 6])
    copied = intervals(p.take(np.arange(len(p)).repeat(3)))
    assert copied == {name: pytest.approx(ends) for name, ends in intervals(p).items()}


def test_a_perfect_score_on_six_people_is_not_certain(cohort):
    p = cohort([3, 3], gap=6)
    assert score(p)["auc"] == 1
    assert intervals(p)["auc"][0] < 0.5
    assert intervals(p)["balanced_accuracy"] == pytest.approx([stats.binomtest(6, 6).proportion_ci().low, 1], abs=0.05)
    assert above_chance(p) == pytest.approx(1 / 20, abs=0.01)


def test_small_samples_are_covered(cohort):
    truth = {"auc": stats.norm.cdf(1.5), "balanced_accuracy": stats.norm.cdf(1.5 / np.sqrt(2)), "calibration_error": 0}
    found = [intervals(cohort([5, 5], gap=1.5, seed=seed)) for seed in range(100)]
    for name, value in truth.items():
        assert np.mean([ends[name][0] <= value <= ends[name][1] for ends in found]) >= 0.93


def test_a_badly_calibrated_model_is_told_from_a_calibrated_one(cohort):
    p = cohort([150, 150])
    assert intervals(p)["calibration_error"][0] == 0
    assert intervals(replace(p, logits=10 * p.logits))["calibration_error"][0] > 0.08


def test_intervals_hold_the_estimate_and_are_undefined_with_it(cohort):
    for p in cohort([7, 0, 2], slices=3), cohort([4, 0]), cohort([1, 1]):
        for name, ends in intervals(p).items():
            assert ends is None if score(p)[name] is None else ends[0] <= score(p)[name] <= ends[1]


def test_a_person_whose_diagnosis_changes_is_one_subject(cohort):
    p = cohort([10, 10])
    converted = replace(p, subjects=np.tile(p.subjects[:10], 2))
    low, high = intervals(converted)["auc"]
    assert low < roc_auc_score(p.labels, p.probabilities[:, 1]) < high


def test_pairing_finds_a_gap_that_separate_intervals_miss(cohort):
    better, worse = cohort([150, 150], gap=1.0), cohort([150, 150], gap=0.85)
    estimate, low, high = difference(better, worse.take(np.arange(300)[::-1]), "auc")
    assert intervals(better)["auc"][0] < intervals(worse)["auc"][1]
    areas = [roc_auc_score(p.labels, p.probabilities[:, 1]) for p in (better, worse)]
    assert 0 < low < estimate == pytest.approx(areas[0] - areas[1])
    assert difference(worse, better, "auc") == pytest.approx((-estimate, -high, -low))


def test_a_difference_needs_the_same_scans_and_a_defined_metric(cohort):
    with pytest.raises(ValueError, match="same scans"):
        difference(cohort([5, 5]), cohort([4, 6]), "auc")
    assert difference(cohort([5, 0]), cohort([5, 0]), "auc") is None


def test_the_p_value_is_that_of_the_exact_rank_test_on_subjects(cohort):
    p = cohort([12, 9], gap=0.4, slices=20)
    scans = p.by_scan()
    sides = (scans.probabilities[scans.labels == k, 1] for k in (1, 0))
    expected = stats.mannwhitneyu(*sides, alternative="greater", method="exact").pvalue
    assert above_chance(p) == pytest.approx(expected, abs=0.025)


def test_chance_is_not_taken_for_skill(cohort):
    values = [above_chance(cohort([8, 6, 4], gap=0, slices=10, seed=seed)) for seed in range(60)]
    assert stats.kstest(values, "uniform").pvalue > 0.01
    assert above_chance(cohort([8, 6, 4], gap=2)) < 0.001
    assert above_chance(cohort([8, 0])) == 1


def test_no_class_has_a_certain_precision_from_a_few_predictions():
    labels = np.arange(8) % 4
    _, classes = with_classes(Predictions(3.0 * np.eye(4)[labels], labels, np.arange(8), np.arange(8)))
    assert all(each["precision"][0] < 0.8 and each["specificity"][0] < 0.95 for each in classes)


def test_the_auc_of_a_good_model_on_many_rows_lies_in_the_middle_of_its_interval():
    labels, rows = np.arange(3000) % 2, np.arange(3000)
    scores = np.random.default_rng(0).normal(size=3000) + 3 * labels
    low, high = intervals(Predictions(np.c_[np.zeros(3000), scores], labels, rows, rows))["auc"]
    assert (low + high) / 2 == pytest.approx(roc_auc_score(labels, scores), abs=0.0006)
