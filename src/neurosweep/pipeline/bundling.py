"""From trained cells to a calibrated bundle, and its one score on the test subjects."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurosweep.cohort.balancing.blend import blend
from neurosweep.evaluation import calibration
from neurosweep.evaluation.metrics import METRICS
from neurosweep.evaluation.predictions import Predictions
from neurosweep.files import digest, write_json
from neurosweep.frames import write_csv
from neurosweep.inference.assemble import assemble
from neurosweep.inference.bundle import Bundle
from neurosweep.inference.card import Card, Member
from neurosweep.inference.drift.reference import write_reference
from neurosweep.inference.drift.sampling import sample
from neurosweep.pipeline import layout as at
from neurosweep.pipeline.data import Outputs, covariates
from neurosweep.pipeline.report import report
from neurosweep.pipeline.scoring import calibrated, summaries
from neurosweep.sweep.cells import Bench
from neurosweep.sweep.results import Cell, Results
from neurosweep.training.job import predictions

CHUNK = 256


def make_bundle(study: Outputs, results: Results, name: str, cells: Sequence[Cell], bench: Bench, out: Path) -> Bundle:
    """A bundle with each of the cells as a member, calibrated on their validation scans."""
    params = study.params
    validation = bench.out_of_fold(cells)
    prior = pd.concat(bench.rows(cell, "train") for cell in cells).groupby("label")["cost"].sum().tolist()
    known = study.items[~study.items["split"].isin(["test", "unused"])]
    # The paper protocol validates and tests on resampled rows, so there the classes really are that even.
    prevalence = prior if params.leaky else known.groupby("label")["scan"].nunique().tolist()
    card = Card(
        name=name,
        classes=study.classes,
        apart=study.report(at.SPLIT)["apart"],
        preprocess=params.preprocess,
        sequence=study.report(at.COHORT)["sequence"],
        members=[
            Member(model=cell.combination.model.model_copy(update={"weights": None}), forest=cell.has_forest)
            for cell in cells
        ],
        calibration={
            "scan": calibration.fit(validation.by_scan(), prevalence, prior),
            "slice": calibration.fit(validation, prevalence, prior),
        },
        leaky=results.leaky,
        subject_level=results.subject_level,
        simulated=params.simulate is not None,
        validated=all(each["passed"] or each["severity"] != "critical" for each in study.report(at.CHECKS)),
        versions={
            "data": results.params["data.hash"],
            "code": results.params["code.version"],
            "test": digest(params.split.model_dump(exclude={"validation", "folds"})),
        },
    )
    assemble(card, [bench.folder / cell.key for cell in cells], known["digest"], out)
    bundle = Bundle(out)
    write_reference(bundle, *sample(study.slices, study.images, study.root, card.sequence))
    return bundle


def evaluate_winner(study: Outputs) -> dict[str, Any]:
    """Write the evaluate stage's outputs. Returns the summaries per scan and per slice."""
    results, bench = Results.read(study.path(at.SWEEP)), study.bench(at.WINNER)
    cells = results.cells_of(results.winner)
    bundle = make_bundle(study, results, str(results.winner), cells, bench, study.root / at.BUNDLE)
    rows = bench.rows(cells[0], "test")
    chunks = (blend(study.images, rows[start : start + CHUNK]) for start in range(0, len(rows), CHUNK))
    test = calibrated(bundle, predictions(np.concatenate([bundle.forward(chunk)[0] for chunk in chunks]), rows))
    summary = summaries(test, study.classes, None if results.leaky else covariates(study.items))
    flags = bundle.card.model_dump(include={"leaky", "subject_level", "simulated"})
    write_json(
        study.root / at.EVALUATION, {"winner": results.winner, "apart": bundle.card.apart, "test": summary} | flags
    )
    headline = {unit: {name: scores[name] for name in METRICS} for unit, scores in summary.items()}
    write_json(study.root / at.METRICS, {"test": headline} | flags)
    write_csv(_table(test["scan"], study.classes), study.root / at.PREDICTIONS)
    report(study, results, bundle, rows, test, summary)
    return summary


def _table(scans: Predictions, classes: list[str]) -> pd.DataFrame:
    names = np.array(classes)
    table = {"scan": scans.scans, "subject": scans.subjects, "label": names[scans.labels]}
    table["predicted"] = names[scans.logits.argmax(1)]
    return pd.DataFrame(table | {f"p({name})": scans.probabilities[:, k] for k, name in enumerate(classes)})
