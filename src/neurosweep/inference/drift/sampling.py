"""Choosing the scans of a study that its drift reference is made from."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from neurosweep.imaging.read import read_image
from neurosweep.inference.drift.statistics import statistics

_TRAINING_SLICES = 2000
# The reference takes this many people, or fewer where their scans have more slices than the budget.
_PEOPLE, _FEWEST_PEOPLE, _SLICE_BUDGET = 150, 40, 3000


def sample(
    slices: pd.DataFrame, images: np.ndarray, root: Path, sequence: str | None
) -> tuple[np.ndarray, Iterator[tuple[np.ndarray, np.ndarray]]]:
    """The arguments of `write_reference`. `slices` has the `file`, `subject`, `scan` and `split` of each image."""
    shuffled = slices.sample(frac=1, random_state=0)
    # With several folds, all but the test people are marked as train.
    held = shuffled["split"].isin(["test", "validation"])
    if not held.any():  # The paper protocol holds no person out.
        held = shuffled["subject"].isin(shuffled["subject"].unique()[::2])
    training = shuffled[~held] if not held.all() else shuffled
    scans = shuffled[held].drop_duplicates("subject")["scan"].sample(frac=1, random_state=0)
    chosen = slices[slices["scan"].isin(scans)]
    count = int(np.clip(_SLICE_BUDGET * len(scans) / len(chosen), _FEWEST_PEOPLE, _PEOPLE))
    held_out = (
        (
            np.array([statistics(read_image(root / file, sequence=sequence)) for file in rows["file"].unique()]),
            images[rows.index],
        )
        for _, rows in chosen[chosen["scan"].isin(scans[:count])].groupby("scan")
    )
    return images[training.index[:_TRAINING_SLICES]], held_out
