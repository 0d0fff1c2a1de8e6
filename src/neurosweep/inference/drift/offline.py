"""The drift test on a folder of scans."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from neurosweep.cohort.sources import find_scans
from neurosweep.errors import UserError
from neurosweep.imaging.read import read_image
from neurosweep.inference.bundle import Bundle
from neurosweep.inference.drift.baseline import read_baseline, record_baseline
from neurosweep.inference.drift.comparison import compare
from neurosweep.inference.drift.reference import SLICES, Observation, Reference, table
from neurosweep.inference.drift.statistics import statistics
from neurosweep.progress import progress

LEVEL = 0.01
log = logging.getLogger(__name__)


def check_drift(
    bundle: Bundle, path: Path, state: Path, figure: Path | None = None, *, record: bool = False
) -> dict[str, Any]:
    """Compare the scans under `path` with the site's baseline in `state`, if any, else with the model's reference.

    With `record`, they then become the baseline.
    """
    reference = Reference.read(bundle.folder)
    seen, left_out = [], []
    with find_scans(path, bundle.card.sequence) as scans:
        for files in progress(scans, "reading", unit="scans"):
            try:
                seen.append(_observe(bundle, reference, files))
            except UserError as error:
                left_out.append(str(error) if files[0].name in str(error) else f"{files[0]}: {error}")
                log.warning(f"Left out: {left_out[-1]}")
    if not seen:
        raise UserError(f"None of the scans in {path} can be used.")
    baseline = read_baseline(state, reference)
    # A slice that is linked to no other may still be a neighbour's, unless scans are known to be single slices here.
    lone_is_scan = np.median((baseline or reference.scans)[SLICES]) == 1
    whole = [each.signals for each in seen if lone_is_scan or each.signals[SLICES] > 1]
    if lone := len(seen) - len(whole):
        log.warning(f"{lone} slices belong to no scan by their names or their pixels, so they are not tested.")
    # Copies of one scan are one piece of evidence.
    window = table(list({tuple(signals.values()): signals for signals in whole}.values()))
    comparison = compare(baseline or reference.scans, window, LEVEL)
    if figure:
        from neurosweep.inference.drift.figure import draw

        draw(baseline or reference.scans, window, comparison, figure)
    if record:
        record_baseline(state, reference, window)
    unlike = sum(bool(reference.outline.reasons(each.measures)) for each in seen)
    counts = {"unlike_training": unlike, "lone_slices": lone, "left_out": left_out}
    return comparison.model_dump() | {"site_baseline": bool(baseline)} | counts


def _observe(bundle: Bundle, reference: Reference, files: list[Path]) -> Observation:
    images = (read_image(file, sequence=bundle.card.sequence) for file in files)
    rows, slices = zip(*((statistics(image), bundle.slices(image)) for image in images), strict=True)
    return reference.observe(bundle, np.array(rows), np.concatenate(slices))
