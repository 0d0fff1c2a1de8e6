import numpy as np
import pytest

from neurosweep.evaluation.predictions import Predictions


@pytest.fixture(scope="session")
def cohort():
    """Predictions for `counts` subjects per class. With one slice each they are calibrated for even classes."""

    def make(counts, gap=1.0, slices=1, seed=0):
        rng = np.random.default_rng(seed)
        subjects = np.arange(sum(counts)).repeat(slices)
        labels = np.repeat(np.arange(len(counts)), counts)[subjects]
        noise = rng.normal(size=(sum(counts), len(counts)))[subjects]
        noise += 0.5 * (slices > 1) * rng.normal(size=noise.shape)
        logits = (gap or 1) * (gap * np.eye(len(counts))[labels] + noise)
        names = np.array([f"s{subject:05}" for subject in subjects])
        return Predictions(logits, labels, names, names)

    return make
