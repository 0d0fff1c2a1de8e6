"""scikit-learn classifiers fitted on a network's features. Each returns the estimator to store, if it needs one."""

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from neurosweep.models.network import Network
from neurosweep.training.config import TrainConfig
from neurosweep.training.rows import Rows


def logistic(network: Network, features: np.ndarray, rows: Rows, config: TrainConfig, seed: int) -> None:
    """Fit on standardised features, and write the result into the network's last layer."""
    scaler = StandardScaler().fit(features)
    # A feature that hardly varies in training, such as the background, must not be blown up by its tiny scale.
    scale = np.sqrt((scaler.var_ + scaler.var_.mean()) / 2 + 1e-12)
    model = LogisticRegression(C=1 / (config.penalty * len(rows)), max_iter=1000)
    model.fit((features - scaler.mean_) / scale, rows.label.cpu().numpy(), rows.loss_weight.cpu().numpy())
    weight = model.coef_ / scale
    bias = model.intercept_ - weight @ scaler.mean_
    if len(model.classes_) == 2:
        weight, bias = np.concatenate([-weight, weight]) / 2, np.concatenate([-bias, bias]) / 2
    network.head.load_state_dict({"weight": torch.from_numpy(weight), "bias": torch.from_numpy(bias)})


def forest(
    network: Network, features: np.ndarray, rows: Rows, config: TrainConfig, seed: int
) -> RandomForestClassifier:
    model = RandomForestClassifier(config.trees, random_state=seed)
    return model.fit(features, rows.label.cpu().numpy(), rows.loss_weight.cpu().numpy())
