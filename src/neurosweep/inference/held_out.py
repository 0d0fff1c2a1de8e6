"""`held_out.json` in a bundle: under nested cross-validation, each scan's prediction by a model that never saw it."""

from pathlib import Path
from typing import TYPE_CHECKING

from neurosweep.evaluation.predictions import Predictions
from neurosweep.files import read, read_json, write_json
from neurosweep.inference.card import REMEDY

if TYPE_CHECKING:
    import pandas as pd

HeldOut = dict[str, list[list[float]]]
"""By the least content digest of a scan's images: its calibrated logits, and its operating point. No label or id."""


def write_held_out(folder: Path, scans: Predictions, items: "pd.DataFrame") -> None:
    keys = items.groupby("scan")["digest"].min()[scans.scans]
    rows = zip(keys, scans.logits.tolist(), scans.shifts.tolist(), strict=True)
    write_json(folder / "held_out.json", {key: both for key, *both in sorted(rows)})


def read_held_out(folder: Path) -> HeldOut:
    return read(file, read_json, REMEDY) if (file := folder / "held_out.json").exists() else {}
