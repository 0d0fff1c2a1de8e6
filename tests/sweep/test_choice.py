import numpy as np
import pytest

from neurosweep.evaluation.effects import Outcome, effects
from neurosweep.evaluation.metrics import score
from neurosweep.evaluation.predictions import Predictions
from neurosweep.sweep.choice import choose
from neurosweep.sweep.grid import Combination, baselines
from neurosweep.sweep.results import Candidate


def validation(signal, seed, people=40):
    labels, ids = np.arange(people) % 2, np.arange(people)
    noise = np.random.default_rng(0).normal(size=people) + 0.5 * np.random.default_rng(seed).normal(size=people)
    return Predictions(np.c_[np.zeros(people), signal * labels + noise], labels, ids, ids)


@pytest.mark.parametrize(("signal", "winner"), [(1.9, "linear"), (0.6, "network")])
def test_the_simplest_of_the_tied_wins_and_one_at_chance_is_never_tied(signal, winner):
    found = {"network": validation(2.1, 1), "stuck": validation(2.05, 1), "linear": validation(signal, 1)}
    rows = [
        Candidate(name=name, kind="combination", validation=score(p), parameters=size, at_chance=name == "stuck")
        for (name, p), size in zip(found.items(), [10**6, 10, 10**3], strict=True)
    ]
    assert rows[0].validation["auc"] > rows[2].validation["auc"]
    assert choose(rows, lambda row: [found[row.name]], "auc").name == winner
    assert [row.tied for row in rows] == [True, False, winner == "linear"]


def test_under_the_paper_protocol_the_baseline_has_the_networks_images():
    grid = [Combination(name=method, balance={"method": method}) for method in ("smote", "none")]
    assert [each.balance for each in baselines(grid, leaky=True)] == [each.balance for each in grid]
    assert [each.balance.method for each in baselines(grid, leaky=False)] == ["class_weights"]


@pytest.mark.parametrize("rates", [[0.01, 10], [0.001, 0.01, 10]])
def test_a_value_whose_cells_all_diverge_is_an_effect(rates):
    outcomes = [
        Outcome({"rate": rate, "pooling": pooling}, [] if rate == 10 else [[validation(1, seed)]])
        for seed, (rate, pooling) in enumerate((rate, pooling) for rate in rates for pooling in "ab")
    ]
    (effect,) = (each for each in effects(outcomes, "auc")["main"] if each["axis"] == "rate")
    assert effect["measurable"] and effect["sentence"].startswith("rate=10 has no score")
