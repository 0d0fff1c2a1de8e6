"""Scoring a bundle on labelled scans, exactly as it would answer for each."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from neurosweep.cohort.identity.exposure import seen_subjects
from neurosweep.cohort.scans import FoundScan
from neurosweep.errors import UserError
from neurosweep.evaluation.covariates import Confounds
from neurosweep.evaluation.intervals import intervals
from neurosweep.evaluation.metrics import METRICS, ORDERED_METRICS, score
from neurosweep.evaluation.predictions import Predictions, concatenate
from neurosweep.evaluation.summary import Summary, summarize
from neurosweep.files import state_folder
from neurosweep.inference.batch import predict_each
from neurosweep.inference.bundle import Bundle
from neurosweep.inference.card import Card
from neurosweep.training.job import predictions


def calibrated(bundle: Bundle, slices: Predictions) -> dict[str, Predictions]:
    """Per `scan` and per `slice`, from the uncalibrated log-probabilities of slices."""
    scans = slices.by_scan()
    lone = np.unique(slices.scans, return_counts=True)[1][:, None] == 1
    logits = np.where(lone, bundle.calibrate(scans.logits, lone=True), bundle.calibrate(scans.logits, lone=False))
    return {
        "scan": replace(scans, logits=logits, shifts=bundle.operating_point),
        "slice": replace(slices, logits=bundle.calibrate(slices.logits, lone=True), shifts=bundle.operating_point),
    }


def score_items(bundle: Bundle, items: pd.DataFrame, root: Path) -> tuple[dict[str, Predictions], list[list[str]]]:
    """What `predict` answers for the scans among these rows of a manifest, and each answer's warnings."""
    files = ([root / file for file in rows] for _, rows in items.groupby("scan", sort=False)["file"])
    scans, cache = [FoundScan(own[0], own) for own in files], state_folder(root) / "volumes"
    answers, problems = predict_each(bundle, scans, lambda _, found: (found.log_probabilities, found.warnings), cache)
    if problems:
        raise UserError("\n".join(problems))
    logits, warnings = zip(*answers, strict=True)
    rows = _scan_rows(bundle, items)
    rows = rows.iloc[np.repeat(np.arange(len(rows)), list(map(len, logits)))]
    return calibrated(bundle, predictions(np.concatenate(logits), rows)), list(warnings)


def honest_scans(bundle: Bundle, items: pd.DataFrame, root: Path) -> Predictions:
    """For each scan that can test the model: its out-of-part prediction, or else its answer for a new person."""
    stored = _scan_rows(bundle, items[items["digest"].isin(bundle.held_out.keys())])
    logits, shifts = np.reshape(
        [bundle.held_out[key] for key in stored["digest"]], (-1, 2, len(bundle.card.classes))
    ).swapaxes(0, 1)
    parts = [replace(predictions(logits, stored), shifts=shifts, pooled=np.array(True))]
    if len(new := items[~items["subject"].isin(seen_subjects(items, bundle.seen))]):
        parts.append(score_items(bundle, new, root)[0]["scan"])
    return concatenate(parts)


def summaries(
    scored: dict[str, Predictions], card: Card, columns: pd.DataFrame | None, confounds: Confounds
) -> dict[str, Summary]:
    """For each unit. Where the classes differ in a covariate the metrics are adjusted, and `raw` has the others."""
    found, names = {}, ORDERED_METRICS if card.ordered else METRICS
    for unit, p in scored.items():
        found[unit] = summary = summarize(
            p, card.classes, None if columns is None else columns.loc[p.scans], card.ordered
        )
        summary["adjusted_for"] = list(confounds.names) if confounds.differing else []
        if confounds.differing:
            adjusted = confounds.adjusted(p)
            summary["raw"] = {name: summary[name] for name in (*names, "intervals")}
            summary |= score(adjusted, names) | {"intervals": intervals(adjusted, names)}
    return found


def _scan_rows(bundle: Bundle, items: pd.DataFrame) -> pd.DataFrame:
    """Each scan's first row, with its label as an index into the model's classes."""
    firsts = items.drop_duplicates("scan")
    return firsts.assign(label=firsts["label"].astype(str).map(bundle.card.classes.index))
