import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from neurosweep.evaluation.effects import Outcome, effects
from neurosweep.evaluation.influence import influence
from neurosweep.evaluation.predictions import concatenate

benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "effects.py"))
simulate, reports_an_effect = benchmark["simulate"], benchmark["reports_an_effect"]


def sweep(**options):
    return simulate(np.random.default_rng(0), **options)


def costly(values):
    return -0.12 * (values[0] == 1)


def diverged(folds):
    return [replace(p, logits=p.logits * np.nan) for p in folds]


@pytest.mark.parametrize("metric", ["auc", "balanced_accuracy"])
@pytest.mark.parametrize(("seeds", "noise"), [(1, "higher-order residuals"), (3, "seeds")])
def test_a_planted_effect_is_found_and_no_other(metric, seeds, noise):
    found = effects(sweep(seeds=seeds, metric=metric, true=costly), metric)
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    assert (found["noise"], found["comparisons"]) == (noise, 6 + 6 + 1 + 16 + 4 + 4)
    assert [effect["measurable"] for effect in found["main"] + found["interactions"]] == [True] + [False] * 5
    (row,) = (row for row in found["main"][0]["differences"] if row["measurable"])
    assert row["value"] == 1
    assert row["interval"][0] < -0.12 < row["interval"][1] < 0
    assert f"axis0=1 costs {-100 * row['estimate']:.1f} points" in found["main"][0]["sentence"]
    assert found["main"][2]["sentence"].startswith("axis2 makes no measurable difference")


@pytest.mark.parametrize(
    "options",
    [{}, {"shape": (3, 2), "seeds": 3}, {"shape": (3, 2)}, {"shape": (3, 3, 2), "folds": 1, "luck": 0.08}],
    ids=["one seed", "seeds", "folds", "residuals"],
)
def test_no_effect_is_reported_where_there_is_none(options):
    rng = np.random.default_rng(0)
    assert np.mean([reports_an_effect(effects(simulate(rng, **options), "auc")) for _ in range(100)]) <= 0.05


def test_a_planted_interaction_is_found():
    found = effects(sweep(seeds=3, true=lambda values: -0.15 * (values[0] == 2 and values[2] == 0)), "auc")
    assert [effect["axes"] for effect in found["interactions"] if effect["measurable"]] == [["axis0", "axis2"]]
    effect = found["interactions"][1]
    assert effect["differences"][2]["values"] == [2, 0]
    assert effect["differences"][2]["estimate"] == pytest.approx(-0.15, abs=0.03)
    assert "axis0=2 does 1" in effect["sentence"]
    assert "worse with axis2=0" in effect["sentence"]


def test_a_main_effect_is_a_difference_of_marginal_means():
    outcomes = sweep(shape=(2, 3), seeds=2)
    pooled = [[concatenate(folds) for folds in outcome.seeds] for outcome in outcomes]
    scores = [[balanced_accuracy_score(p.labels, p.logits.argmax(axis=1)) for p in seeds] for seeds in pooled]
    means = np.reshape(scores, (2, 6)).mean(axis=1)
    effect = effects(outcomes, "balanced_accuracy")["main"][0]
    assert (effect["best"], effect["differences"][0]["estimate"]) == (
        means.argmax(),
        pytest.approx(-np.ptp(means), abs=1e-5),
    )


def test_failed_combinations_do_not_pass_for_an_effect():
    outcomes = sweep(seeds=2, true=lambda values: -0.2 * (values[0] == 1))
    failed = [outcome.axes["axis0"] == 1 and outcome.axes["axis2"] == 0 for outcome in outcomes]
    outcomes = [replace(o, seeds=[diverged(o.seeds[0])]) if bad else o for o, bad in zip(outcomes, failed, strict=True)]
    outcomes[0] = replace(outcomes[0], seeds=[outcomes[0].seeds[0], diverged(outcomes[0].seeds[1])])
    found = effects(outcomes, "auc")
    assert len(found["left_out"]) == 4
    assert [effect["measurable"] for effect in found["main"]] == [True, False, False]
    assert all(outcomes[row["index"]].axes == row["axes"] for row in found["combinations"])


def test_only_clearly_worse_combinations_are_told_from_the_best():
    for metric in "auc", "loss":
        found = effects(sweep(seeds=3, true=lambda values: -0.3 * (values[0] == 1)), metric)
        assert all(row["tied"] == (row["axes"]["axis0"] != 1) for row in found["combinations"])
        assert "axis0=1 costs" in found["main"][0]["sentence"]


def test_one_training_each_on_one_axis_is_unmeasurable():
    found = effects(sweep(shape=(3,), folds=1, true=costly), "auc")
    assert (found["noise"], found["main"][0]["measurable"]) == (None, None)
    assert "add seeds or folds" in found["main"][0]["sentence"]
    assert all(row["tied"] and row["interval"] is None for row in found["combinations"])


def test_an_axis_that_changes_nothing_has_no_effect():
    seeds = sweep(shape=(1,))[0].seeds
    found = effects([Outcome({"size": size, "fixed": None}, seeds) for size in ([8, 8], [9, 9], None)])
    assert [(effect["axis"], effect["measurable"]) for effect in found["main"]] == [("size", False)]


def test_a_sweep_of_one_or_none():
    assert (effects(sweep(shape=(1,)))["best"], effects(sweep(shape=(1,), seeds=2))["main"]) == (0, [])
    assert effects([])["best"] is None


def test_outcomes_that_cannot_be_compared_are_refused():
    first, second = sweep(shape=(2,))
    for wrong, message in [
        (replace(second, seeds=[second.seeds[0][::-1]]), "same scans"),
        (replace(second, axes={"other": 1}), "same axes"),
        (first, "same axis values"),
    ]:
        with pytest.raises(ValueError, match=message):
            effects([first, wrong])


def test_a_shift_between_folds_does_not_change_the_auc():
    folds = sweep(shape=(1,), subjects=100)[0].seeds[0]
    shifted = [replace(p, logits=p.logits + np.array([0, 2 * f])) for f, p in enumerate(folds)]
    expected = np.mean([roc_auc_score(p.labels, p.logits[:, 1]) for p in folds])
    assert influence(shifted, "auc")[0] == pytest.approx(expected)


def test_influences_give_the_textbook_variances(cohort):
    p = cohort([25, 15])
    negative, positive = (p.probabilities[p.labels == k, 1] for k in (0, 1))
    wins = positive[:, None] > negative
    delong = stats.sem(wins.mean(axis=0)) ** 2 + stats.sem(wins.mean(axis=1)) ** 2
    binomial = (stats.sem(negative < 0.5) ** 2 + stats.sem(positive > 0.5) ** 2) / 4
    for rows in p, p.take(np.arange(40).repeat(3)):
        assert (influence([rows], "auc")[1] ** 2).sum() == pytest.approx(delong)
        assert (influence([rows], "balanced_accuracy")[1] ** 2).sum() == pytest.approx(binomial, rel=1e-3)
