"""What the engine needs to train one cell. It can be made without torch."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from neurosweep.evaluation.predictions import Predictions
from neurosweep.models.config import ModelConfig
from neurosweep.training.config import AugmentConfig, TrainConfig


@dataclass(frozen=True)
class Job:
    model: ModelConfig
    train: TrainConfig
    augment: AugmentConfig
    plan: pd.DataFrame
    """Rows with a role, and the `scan` and `subject` of each. Test rows, if there are any, are scored too."""
    classes: int
    metric: str
    seed: int
    budget: int
    folder: Path
    checkpoint_seconds: float = 20
    seen: str = ""
    """The marks of the images that its weights will have learned from."""

    def with_weights(self, file: Path) -> "Job":
        return replace(self, model=self.model.model_copy(update={"weights": str(file)}))


def predictions(logits: np.ndarray, rows: pd.DataFrame) -> Predictions:
    """Join logits to the plan rows that they were computed on."""
    return Predictions(logits, rows["label"].to_numpy(), rows["scan"].to_numpy(str), rows["subject"].to_numpy(str))
