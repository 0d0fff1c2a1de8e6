"""The balancers. Each returns a plan for the training part: first, second, weight, label, and optionally cost."""

from typing import Any

import numpy as np
import pandas as pd
from imblearn import FunctionSampler
from imblearn.combine import SMOTEENN
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import EditedNearestNeighbours, TomekLinks
from sklearn.utils.class_weight import compute_sample_weight

from neurosweep.cohort.balancing.config import BalanceConfig
from neurosweep.cohort.balancing.part import Part


def none(part: Part, config: BalanceConfig) -> pd.DataFrame:
    return part.unchanged()


def class_weights(part: Part, config: BalanceConfig) -> pd.DataFrame:
    """Every class has the same total weight in the loss."""
    return part.unchanged().assign(cost=compute_sample_weight("balanced", part.labels))


def augment(part: Part, config: BalanceConfig) -> pd.DataFrame:
    """Rare classes' images repeat; augmentation in training makes the copies differ."""
    return part.resample(RandomOverSampler(random_state=config.seed))


def _smote(part: Part, config: BalanceConfig) -> SMOTE:
    return SMOTE(random_state=config.seed, k_neighbors=part.neighbours(config.smote_k))


def smote(part: Part, config: BalanceConfig) -> pd.DataFrame:
    """Blends of neighbours fill every class up to the largest (Chawla et al. 2002)."""
    return part.resample(_smote(part, config))


def smoteenn(part: Part, config: BalanceConfig) -> pd.DataFrame:
    """SMOTE, then images with a neighbour of another class go (Batista et al. 2004)."""
    enn = EditedNearestNeighbours(sampling_strategy="all", n_neighbors=part.neighbours(config.enn_k))
    plan = part.resample(SMOTEENN(smote=_smote(part, config), enn=enn))
    if not config.other_subjects:
        return plan
    # In a class of one or two people, a blend has nobody else to agree with it. Such a class keeps its real images.
    return pd.concat([plan, part.unchanged()[~np.isin(part.labels, plan["label"])]])


def smotetomek(part: Part, config: BalanceConfig) -> pd.DataFrame:
    """SMOTE, then pairs of mutual nearest neighbours from two classes go (Batista et al. 2004)."""

    def resample(identity: Any, labels: np.ndarray) -> tuple[Any, np.ndarray]:
        blends, labels = _smote(part, config).fit_resample(identity, labels)
        # TomekLinks would build its own neighbours, and measure the rows of the identity matrix.
        nearest = part.neighbours(1).fit(blends).kneighbors(blends)[:, 1]
        keep = ~TomekLinks.is_tomek(labels, nearest, set(labels))
        return blends[keep], labels[keep]

    return part.resample(FunctionSampler(func=resample))
