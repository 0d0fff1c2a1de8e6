"""Scoring trained cells on the people who were held out from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurosweep.cohort.balancing.blend import blend
from neurosweep.cohort.identity.exposure import seen_subjects
from neurosweep.evaluation.predictions import Predictions
from neurosweep.inference.bundle import Bundle
from neurosweep.promotion.scoring import calibrated
from neurosweep.training.job import predictions
from neurosweep.workspace.outputs import Outputs

_CHUNK = 256


@dataclass(frozen=True)
class Tested:
    """A model's calibrated predictions on test rows."""

    rows: pd.DataFrame
    """The plan's row for each row of `slices`."""
    scans: Predictions
    slices: Predictions
    parts: Sequence[Predictions] = ()
    """Under nested cross-validation, the scans of each outer part."""

    @property
    def units(self) -> dict[str, Predictions]:
        return {"scan": self.scans, "slice": self.slices}


def test(bundle: Bundle, outputs: Outputs, rows: pd.DataFrame) -> Tested:
    """On a plan's test rows, less the people whom the weights that it started from had seen."""
    if not bundle.card.leaky:
        people = outputs.items[outputs.items["subject"].isin(rows["subject"])]
        rows = rows[~rows["subject"].isin(seen_subjects(people, bundle.seen))]
    chunks = (blend(outputs.images, rows[start : start + _CHUNK]) for start in range(0, len(rows), _CHUNK))
    logits = np.concatenate([np.empty((0, len(bundle.card.classes))), *(bundle.forward(each)[0] for each in chunks)])
    found = calibrated(bundle, predictions(logits, rows))
    return Tested(rows, found["scan"], found["slice"])
