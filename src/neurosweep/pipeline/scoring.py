"""Scoring a bundle on labelled scans, exactly as it would answer for each."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurosweep.evaluation.predictions import Predictions
from neurosweep.evaluation.summary import summarize
from neurosweep.imaging.stack import write_stack
from neurosweep.inference.bundle import Bundle
from neurosweep.pipeline import layout as at
from neurosweep.training.job import predictions


def calibrated(bundle: Bundle, slices: Predictions) -> dict[str, Predictions]:
    """Per `scan` and per `slice`, from the uncalibrated log-probabilities of slices."""
    scans = slices.by_scan()
    lone = np.unique(slices.scans, return_counts=True)[1][:, None] == 1
    logits = np.where(lone, bundle.calibrate(scans.logits, lone=True), bundle.calibrate(scans.logits, lone=False))
    return {
        "scan": replace(scans, logits=logits),
        "slice": replace(slices, logits=bundle.calibrate(slices.logits, lone=True)),
    }


def score_items(bundle: Bundle, items: pd.DataFrame, root: Path) -> dict[str, Predictions]:
    """From the files of manifest rows, through the bundle's own preprocessing."""
    with tempfile.TemporaryDirectory() as scratch:
        stack, files = Path(scratch, "images.npy"), [root / file for file in items["file"]]
        gains = list(map(float, items.get("gain", ())))
        slices = write_stack(files, list(items["digest"]), bundle.card.preprocess, stack, root / at.VOLUMES, gains)
        logits = bundle.forward(np.load(stack, mmap_mode="r"))[0]
    rows = items.iloc[slices["item"]]
    return calibrated(bundle, predictions(logits, rows.assign(label=rows["label"].map(bundle.card.classes.index))))


def unseen(items: pd.DataFrame, bundle: Bundle) -> pd.DataFrame:
    """The items of the people of whom the model has seen no image."""
    return items[~items["subject"].isin(items.loc[items["digest"].isin(bundle.seen), "subject"])]


def summaries(scored: dict[str, Predictions], classes: list[str], columns: pd.DataFrame | None) -> dict[str, Any]:
    return {
        unit: summarize(p, classes, None if columns is None else columns.loc[p.scans]) for unit, p in scored.items()
    }
