"""Making a bundle's drift reference from the scans of its study."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from neurosweep.evaluation.predictions import Predictions
from neurosweep.files import atomic
from neurosweep.imaging.image import Image
from neurosweep.inference.bundle import Bundle
from neurosweep.inference.drift.outline import Outline
from neurosweep.inference.drift.reference import FILE, Reference

_TRAINING_SLICES, _EMBEDDED, _COMPONENTS = 2000, 128, 6
# The reference takes this many people, or fewer where their scans have more slices than the budget.
_PEOPLE, _FEWEST_PEOPLE, _SLICE_BUDGET = 150, 40, 3000
Scan = tuple[list[Image], np.ndarray, dict[str, float]]
"""A scan's images as they were read, its preprocessed slices, and any signals that are known better than from them."""


def sample(
    bundle: Bundle, slices: pd.DataFrame, images: np.ndarray, root: Path, out_of_part: Predictions | None = None
) -> tuple[np.ndarray, Iterator[Scan]]:
    """The arguments of `write_reference`. `slices` has the `file`, `subject`, `scan` and `split` of each image.

    A model that was trained on everybody is too sure of them, so its `out_of_part` probabilities are taken.
    """
    shuffled = slices.sample(frac=1, random_state=0)
    # With several folds, all but the test people are marked as train.
    held = shuffled["split"].isin(["test", "validation"])
    if not held.any():  # The paper protocol and nested folds hold no person out.
        held = shuffled["subject"].isin(shuffled["subject"].unique()[::2])
    training = shuffled[~held] if not held.all() else shuffled
    scans = shuffled[held].drop_duplicates("subject")["scan"].sample(frac=1, random_state=0)
    chosen = slices[slices["scan"].isin(scans)]
    count = int(np.clip(_SLICE_BUDGET * len(scans) / len(chosen), _FEWEST_PEOPLE, _PEOPLE))

    def known(scan: str) -> dict[str, float]:
        if out_of_part is None or not (own := out_of_part.scans == scan).any():
            return {}
        return {
            f"p({name})": p for name, p in zip(bundle.card.classes, out_of_part.probabilities[own].mean(0), strict=True)
        }

    held_out = (
        (list(bundle.read([root / file for file in rows["file"].unique()]).values()), images[rows.index], known(scan))
        for scan, rows in chosen[chosen["scan"].isin(scans[:count])].groupby("scan")
    )
    return images[training.index[:_TRAINING_SLICES]], held_out


def write_reference(bundle: Bundle, training: np.ndarray, held_out: Iterable[Scan], embedding: bool = True) -> None:
    """`held_out` gives one scan of each person that the model did not train on.

    The outline and the axes are fitted on a sample of `training` slices. Fitted on the held-out scans, they would
    suit those better than any new scan, which is a false alarm.
    """
    features = bundle.forward(training[:: -(-len(training) // _EMBEDDED)])[1].astype(float)
    _, spreads, directions = np.linalg.svd(np.nan_to_num(features - features.mean(axis=0)), full_matrices=False)
    axes = directions[spreads > 1e-4 * spreads[0]][: _COMPONENTS * embedding].T.astype(np.float32)
    bundle.reference = Reference({}, Outline.fit(training), axes)
    answers = ((bundle.answer(images, slices), known) for images, slices, known in held_out)
    signals, measures = zip(
        *((bundle.signals(answer) | known, answer.measures) for answer, known in answers), strict=True
    )
    outline = bundle.reference.outline.bounded(np.concatenate(measures))
    with atomic(bundle.folder / FILE) as scratch:
        np.savez(
            scratch,
            signals=list(signals[0]),
            # Sorted, so that a row's place says nothing of whose it is.
            scans=np.array(sorted(list(each.values()) for each in signals), np.float32),
            outline_mean=outline.mean,
            outline_whitener=outline.whitener,
            outline_limits=outline.limits.astype(np.float32),
            embedding_axes=axes,
        )
    bundle.reference = Reference.read(bundle.folder / FILE)
