"""The drift test on a folder of scans."""

from pathlib import Path
from typing import Any

import numpy as np

from neurosweep.cohort.scans import find_scans
from neurosweep.errors import UserError
from neurosweep.inference.batch import predict_each
from neurosweep.inference.bundle import Bundle, Prediction
from neurosweep.inference.drift.baseline import read_baseline, record_baseline
from neurosweep.inference.drift.comparison import compare
from neurosweep.inference.drift.reference import SLICES, table
from neurosweep.progress import log

LEVEL = 0.01


def check_drift(
    bundle: Bundle, path: Path, state: Path, figure: Path | None = None, *, record: bool = False
) -> dict[str, Any]:
    """Compare the scans under `path` with the site's baseline in `state`, if any, else with the model's reference.

    With `record`, they then become the baseline.
    """
    reference = bundle.reference

    def keep(_: int, answer: Prediction) -> tuple[dict[str, float], bool]:
        return {} if bundle.has_seen(answer) else bundle.signals(answer), bool(answer.warnings)

    with find_scans([path], bundle.card.sequence) as scans:
        observed, left_out = predict_each(bundle, scans, keep)
    for problem in left_out:
        log.warning(f"Left out: {problem}")
    if not observed:
        raise UserError(f"None of the scans in {path} can be used.")
    new = [signals for signals, _ in observed if signals]
    if seen := len(observed) - len(new):
        log.warning(f"{seen} scans are not tested, since the model was trained or chosen on them.")
    baseline = read_baseline(state, reference)
    # A slice that is linked to no other may still be a neighbour's, unless scans are known to be single slices here.
    lone_is_scan = np.median((baseline or reference.scans)[SLICES]) == 1
    whole = [signals for signals in new if lone_is_scan or signals[SLICES] > 1]
    if lone := len(new) - len(whole):
        log.warning(f"{lone} slices belong to no scan by their names or their pixels, so they are not tested.")
    # Copies of one scan are one piece of evidence.
    window = table(list({tuple(signals.values()): signals for signals in whole}.values()))
    comparison = compare(baseline or reference.scans, window, LEVEL)
    if figure:
        from neurosweep.inference.drift.figure import draw

        draw(baseline or reference.scans, window, comparison, figure)
    if record:
        record_baseline(state, reference, window)
    unlike = sum(flagged for _, flagged in observed)
    counts = {"unlike_training": unlike, "lone_slices": lone, "seen_scans": seen, "left_out": left_out}
    return comparison.model_dump() | {"site_baseline": bool(baseline)} | counts
