"""Nested cross-validation: outer parts that together test everybody, each with inner folds of its own."""

import numpy as np
import pandas as pd

from neurosweep.cohort.splitting.config import SplitConfig
from neurosweep.cohort.splitting.deal import NOT_TEST, TEST, TRAIN, deal


def deal_nested(
    member: pd.DataFrame, earlier: np.ndarray, config: SplitConfig, ranks: np.ndarray | None
) -> tuple[np.ndarray, list[np.ndarray], dict[str, str]]:
    """Each person's outer part; their places in each outer part and, last, in the final model; the unmeasured classes.

    `earlier` holds the outer parts that people already have. People of a class that is too small only ever train.
    """
    rare = member.columns[member.sum() < config.fewest_people]
    measured, kept_in = member.drop(columns=rare).to_numpy(bool), member[rare].any(axis=1).to_numpy()
    outer = config.model_copy(update={"folds": config.parts, "test_part": 0})
    part = deal(measured, np.where(kept_in, TRAIN, np.maximum(earlier, NOT_TEST)), outer, ranks)
    inner = config.model_copy(update={"test_part": 0})
    starts = (np.select([kept_in, part == number], [TRAIN, TEST], NOT_TEST) for number in range(config.parts + 1))
    why = f"and nested cross-validation takes {config.fewest_people}. It is trained on, but not measured."
    unmeasured = {str(label): f"{label} has only {member[label].sum()} of the people, {why}" for label in rare}
    return part, [deal(measured, start, inner, ranks) for start in starts], unmeasured
