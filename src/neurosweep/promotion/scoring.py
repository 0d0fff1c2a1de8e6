"""Scoring a bundle on labelled scans, exactly as it would answer for each."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from neurosweep.cohort.scans import FoundScan
from neurosweep.errors import UserError
from neurosweep.evaluation.predictions import Predictions
from neurosweep.evaluation.summary import Summary, summarize
from neurosweep.files import state_folder
from neurosweep.inference.batch import predict_each
from neurosweep.inference.bundle import Bundle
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


def score_items(bundle: Bundle, items: pd.DataFrame, root: Path) -> tuple[dict[str, Predictions], list[list[str]]]:
    """What `predict` answers for the scans among these rows of a manifest, and each answer's warnings."""
    firsts = items.drop_duplicates("scan")
    files = ([root / file for file in rows] for _, rows in items.groupby("scan", sort=False)["file"])
    scans, cache = [FoundScan(own[0], own) for own in files], state_folder(root) / "volumes"
    answers, problems = predict_each(bundle, scans, lambda _, found: (found.log_probabilities, found.warnings), cache)
    if problems:
        raise UserError("\n".join(problems))
    logits, warnings = zip(*answers, strict=True)
    rows = firsts.assign(label=firsts["label"].map(bundle.card.classes.index))
    rows = rows.iloc[np.repeat(np.arange(len(rows)), list(map(len, logits)))]
    return calibrated(bundle, predictions(np.concatenate(logits), rows)), list(warnings)


def unseen(items: pd.DataFrame, bundle: Bundle) -> pd.DataFrame:
    """The items of the people of whom the model has seen no image."""
    return items[~items["subject"].isin(items.loc[items["digest"].isin(bundle.seen), "subject"])]


def summaries(scored: dict[str, Predictions], classes: list[str], columns: pd.DataFrame | None) -> dict[str, Summary]:
    return {
        unit: summarize(p, classes, None if columns is None else columns.loc[p.scans]) for unit, p in scored.items()
    }
