import numpy as np
import pandas as pd
import pytest
import torch

from neurosweep.models.config import ModelConfig
from neurosweep.training.config import AugmentConfig, TrainConfig
from neurosweep.training.job import Job


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def images():
    """Noise, with a bright band whose place gives the class."""
    pixels = np.random.default_rng(0).integers(0, 120, (48, 76, 76), dtype=np.uint8)
    for index, image in enumerate(pixels):
        image[index % 3 * 25 : index % 3 * 25 + 25] += 100
    return torch.from_numpy(pixels)


@pytest.fixture(scope="session")
def plan():
    """27 blends to train on, so that batches of 8 leave a short one, and 12 images to validate on."""
    random, rows = np.random.default_rng(1), np.r_[0:27, 36:48]
    train = rows < 27
    return pd.DataFrame(
        {
            "role": np.where(train, "train", "validation"),
            "first": rows,
            "second": rows + 9 * train,
            "weight": random.random(len(rows)) * train,
            "label": rows % 3,
            "cost": np.where(train, random.uniform(0.5, 1.5, len(rows)), 1),
            "scan": rows.astype(str),
            "subject": rows.astype(str),
        }
    )


@pytest.fixture
def job(plan, tmp_path):
    def make(name="cell", model=(), augment=(), seed=0, budget=None, **train):
        config = TrainConfig(**{"epochs": 3} | train)
        network, augmentation = ModelConfig(**dict(model)), AugmentConfig(**dict(augment))
        return Job(network, config, augmentation, plan, 3, "auc", seed, budget or config.length, tmp_path / name)

    return make
