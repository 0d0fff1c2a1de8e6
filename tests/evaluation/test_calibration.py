from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from neurosweep.errors import UserError
from neurosweep.evaluation.calibration import Calibration, fit
from neurosweep.evaluation.metrics import score

EVEN = [1, 1, 1]


@pytest.mark.parametrize("trained", [EVEN, [6, 3, 1]])
def test_the_true_posterior_is_recovered_whatever_the_mix_of_validation_scans(cohort, trained):
    honest = cohort([2000, 6000, 4000])
    distorted = replace(honest, logits=3 * honest.logits + np.log(trained) + [1, 0, -1])
    calibration = fit(distorted, [7, 2, 1], trained)
    assert calibration.temperature == pytest.approx(3, rel=0.06)
    assert calibration.prevalence == pytest.approx([0.7, 0.2, 0.1])
    for prevalence in None, [0.1, 0.1, 0.8]:
        posterior = softmax(honest.logits + np.log(prevalence or [7, 2, 1]), axis=1)
        assert np.exp(calibration.apply(distorted.logits, prevalence)) == pytest.approx(posterior, abs=0.04)


def test_twenty_scans_mend_an_overconfident_model(cohort):
    test = cohort([500, 500, 500], seed=99)
    for seed in range(10):
        few = cohort([9, 7, 4], seed=seed)
        calibrated = fit(replace(few, logits=5 * few.logits), EVEN, EVEN).apply(5 * test.logits)
        assert score(replace(test, logits=calibrated))["loss"] < score(test)["loss"] + 0.25


def test_separable_scans_do_not_give_certainty(cohort):
    p = cohort([10, 10], gap=8)
    confidence = np.exp(fit(p, [1, 1], [1, 1]).apply(p.logits))[np.arange(20), p.labels]
    assert confidence.min() > 0.5
    assert confidence.mean() == pytest.approx(11 / 12, abs=0.03)


def test_a_model_at_chance_falls_back_to_the_prevalence(cohort):
    p = cohort([20, 20], gap=0)
    p = replace(p, logits=5 * np.tile(p.logits[:20], (2, 1)))
    probabilities = np.exp(fit(p, [4, 1], [1, 1]).apply(p.logits))
    assert np.abs(probabilities[:, 0] - 0.8).mean() < 0.05


def test_a_class_without_validation_scans_keeps_its_prevalence(cohort):
    calibration = fit(cohort([300, 300, 0]), [60, 38, 2], EVEN)
    assert np.exp(calibration.apply(np.zeros(3))) == pytest.approx([0.6, 0.38, 0.02], rel=0.15)


def test_a_class_that_was_never_trained_on_is_not_predicted(cohort):
    p = cohort([20, 20, 0])
    p = replace(p, logits=p.logits - [0, 0, 8])
    assert np.exp(fit(p, EVEN, [1, 1, 0]).apply(p.logits))[:, 2].max() < 0.1


def test_with_one_class_to_fit_on_only_the_prior_changes(cohort):
    p = cohort([9, 0])
    calibration = Calibration.model_validate_json(fit(p, [3, 1], [1, 2]).model_dump_json())
    assert np.exp(calibration.apply(p.logits)) == pytest.approx(softmax(p.logits + np.log([3, 0.5]), axis=1))


@pytest.mark.parametrize("prevalence", [[1], [1, -1], [0, 0], [1, np.nan]])
def test_a_prevalence_that_makes_no_sense_is_refused(prevalence):
    with pytest.raises(UserError, match="each of the 2 classes"):
        Calibration(temperature=1, offsets=[0, 0], prevalence=[0.5, 0.5]).apply(np.zeros(2), prevalence)
