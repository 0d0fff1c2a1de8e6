from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score, roc_auc_score

from neurosweep.evaluation import calibration
from neurosweep.evaluation.covariates import Confounds
from neurosweep.evaluation.gate import beats_chance, verdict, works
from neurosweep.evaluation.intervals import intervals
from neurosweep.evaluation.metrics import ORDERED_METRICS, score
from neurosweep.evaluation.predictions import Predictions

IDS = np.arange(300).astype(str)
ILL = np.arange(300) < 100
RANDOM = np.random.default_rng(0)
AGES = np.where(np.arange(300) >= 190, RANDOM.uniform(20, 55, 300), RANDOM.normal(75, 7, 300))
NOISE = RANDOM.normal(size=300)


def table(**columns):
    return pd.DataFrame({"label": ILL, "subject": IDS, "scan": IDS} | columns).astype(str)


def answers(evidence):
    return Predictions(np.c_[np.zeros(len(evidence)), evidence], *(each[: len(evidence)] for each in (ILL, IDS, IDS)))


def test_a_model_that_has_learned_age_is_not_crowned_on_it():
    confounds, learned = Confounds.of(table(age=AGES)), answers((AGES - 62) / 10 + 0.2 * NOISE)
    assert confounds.differing == ["age"]
    assert score(learned)["auc"] > 0.75
    assert score(confounds.headline(learned))["auc"] == pytest.approx(0.5, abs=0.05)
    assert verdict(works(learned, Confounds())) == "pass" != verdict(works(learned, confounds))


def test_adjusting_recovers_the_score_among_people_of_one_age():
    evidence, confounds = (AGES < 58) * -5 + ILL + NOISE - 0.5, Confounds.of(table(age=AGES))
    among_the_old = roc_auc_score(ILL[:190], evidence[:190])
    assert score(confounds.headline(answers(evidence)))["auc"] == pytest.approx(among_the_old, abs=0.02)
    assert verdict(works(answers(evidence), confounds)) == "pass"


def test_classes_from_separate_sites_cannot_be_judged():
    findings = works(answers(6 * ILL - 3 + NOISE), Confounds.of(table(site=np.where(ILL, "north", "south"))))
    assert {finding.outcome for finding in findings} == {"inconclusive"}


def test_weighted_metrics_and_quadratic_kappa_are_scikit_learn_s():
    labels, weights = RANDOM.integers(0, 3, 300), RANDOM.random(300)
    p = Predictions(np.eye(3)[labels] + RANDOM.normal(size=(300, 3)), labels, IDS, IDS, np.array([0, 0.5, 0]), weights)
    found, answered = score(p, ORDERED_METRICS), (p.logits + np.array([0, 0.5, 0])).argmax(1)
    assert found["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(labels, answered, sample_weight=weights))
    assert found["auc"] == pytest.approx(
        roc_auc_score(labels, p.probabilities, multi_class="ovr", sample_weight=weights)
    )
    kappa = cohen_kappa_score(labels, answered, weights="quadratic", sample_weight=weights)
    assert found["quadratic_kappa"] == pytest.approx(kappa)


def test_a_constant_label_fails_however_good_the_ranking_and_the_operating_point_mends_it():
    raw = answers(0.8 * (ILL + NOISE - 0.5))
    fitted = calibration.fit(raw, [97, 3], [1, 1])
    constant = Predictions(fitted.apply(raw.logits), ILL, IDS, IDS)
    assert [finding.outcome for finding in works(constant, Confounds())] == ["pass", "fail"]
    mended = Predictions(constant.logits, ILL, IDS, IDS, np.array(fitted.operating_point))
    assert score(mended)["balanced_accuracy"] == pytest.approx(stats.norm.cdf(0.5), abs=0.05)
    assert verdict(works(mended, Confounds())) == "pass"


@pytest.mark.parametrize("seed", range(12))
def test_a_verdict_never_contradicts_its_interval(seed):
    labels = np.arange(40) % 2
    evidence = 0.65 * labels + np.random.default_rng(seed).normal(size=40)
    finding = beats_chance(Predictions(np.c_[np.zeros(40), evidence], labels, IDS[:40], IDS[:40]))
    low = float(finding.sentence.partition("(")[2].split()[0])
    assert (finding.outcome == "pass") == (low > 0.5) == ("is above" in finding.sentence)


@pytest.mark.parametrize(("right", "people"), [(4, 4), (0, 3), (3, 5), (17, 20)])
def test_the_accuracy_of_a_small_group_has_the_exact_interval(right, people):
    labels = np.arange(people) % 4
    logits = np.eye(4)[np.where(np.arange(people) < right, labels, (labels + 1) % 4)]
    exact = stats.binomtest(right, people).proportion_ci()
    assert intervals(Predictions(logits, labels, IDS[:people], IDS[:people]))["accuracy"] == pytest.approx(list(exact))
    repeated = Predictions(*(np.repeat(each, 9, axis=0) for each in (logits, labels, IDS[:people], IDS[:people])))
    assert intervals(repeated)["accuracy"] == pytest.approx(list(exact))


def test_pooled_parts_get_wider_intervals():
    alone = answers(ILL + NOISE)
    widths = [np.ptp(intervals(p)["auc"]) for p in (alone, replace(alone, pooled=np.array(True)))]
    assert widths[1] / widths[0] == pytest.approx(1.4**0.5, abs=0.08)
