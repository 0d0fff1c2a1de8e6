"""The evaluate stage: bundle the winner, score it once on the test subjects, and write the report."""

import numpy as np
import pandas as pd

from neurosweep.cohort.balancing.blend import blend
from neurosweep.evaluation.metrics import METRICS
from neurosweep.evaluation.predictions import Predictions
from neurosweep.files import write_json
from neurosweep.frames import write_csv
from neurosweep.progress import log
from neurosweep.promotion.bundling import make_bundle
from neurosweep.promotion.scoring import calibrated, summaries
from neurosweep.reporting.findings import Findings
from neurosweep.reporting.page import write_report
from neurosweep.training.job import predictions
from neurosweep.workspace import paths
from neurosweep.workspace.outputs import Outputs, covariates

_CHUNK = 256


def run(outputs: Outputs) -> None:
    root, results = outputs.root, outputs.results
    inputs, cells = outputs.sweep_inputs(paths.WINNER), results.cells_of(results.winner)
    bundle = make_bundle(outputs, str(results.winner), cells, inputs, root / paths.BUNDLE)
    rows = inputs.rows(cells[0], "test")
    chunks = (blend(outputs.images, rows[start : start + _CHUNK]) for start in range(0, len(rows), _CHUNK))
    test = calibrated(bundle, predictions(np.concatenate([bundle.forward(chunk)[0] for chunk in chunks]), rows))
    summary = summaries(test, outputs.classes, None if results.leaky else covariates(outputs.items))
    whole = {"winner": results.winner, "apart": outputs.split["apart"], "test": summary}
    write_json(root / paths.EVALUATION, whole | bundle.card.flags)
    headline = {unit: {name: scores[name] for name in METRICS} for unit, scores in summary.items()}
    write_json(root / paths.METRICS, {"test": headline} | bundle.card.flags)
    write_csv(_table(test["scan"], outputs.classes), root / paths.PREDICTIONS)
    data = outputs.cohort, outputs.split["notes"], outputs.checks, outputs.balance, outputs.images, outputs.slices
    findings = Findings(outputs.params.tracking.name, results, bundle, *data, outputs.plans, rows, test, summary)
    write_report(findings, root / paths.REPORT, root / paths.FIGURES)
    scan = summary["scan"]
    log.info(f"Test balanced accuracy {scan['balanced_accuracy']:.3f}, AUC {scan['auc']:.3f}. See {paths.REPORT}.")


def _table(scans: Predictions, classes: list[str]) -> pd.DataFrame:
    names = np.array(classes)
    table = {"scan": scans.scans, "subject": scans.subjects, "label": names[scans.labels]}
    table["predicted"] = names[scans.logits.argmax(1)]
    return pd.DataFrame(table | {f"p({name})": scans.probabilities[:, k] for k, name in enumerate(classes)})
