import numpy as np
import pytest

from neurosweep.evaluation.gate import beats_chance, holds_against
from neurosweep.evaluation.predictions import Predictions


def scans(signal, people=200, seed=0):
    labels = np.arange(people) % 2
    score = np.random.default_rng(seed).normal(size=people) + signal * labels
    return Predictions(np.c_[np.zeros(people), score], labels, np.arange(people), np.arange(people))


@pytest.mark.parametrize(
    ("model", "outcome"), [(scans(1), "pass"), (scans(-1), "fail"), (scans(9, people=4), "inconclusive")]
)
def test_chance_must_be_beaten_with_confidence(model, outcome):
    assert beats_chance(model).outcome == outcome


def test_a_model_at_chance_rarely_passes():
    assert sum(beats_chance(scans(0, 40, seed)).outcome == "pass" for seed in range(40)) <= 3


@pytest.mark.parametrize(
    ("challenger", "champion", "outcome"),
    [
        (scans(2), scans(1), "pass"),
        (scans(1), scans(1), "pass"),
        (scans(0.5), scans(2), "fail"),
        (scans(0.9, 20), scans(1, 20), "inconclusive"),
    ],
)
def test_the_champion_is_compared_on_the_same_people(challenger, champion, outcome):
    assert holds_against(challenger, champion, 0.05).outcome == outcome
