"""The evaluate stage: bundle the winner, score it once on the test subjects, and write the report."""

import numpy as np
import pandas as pd

from neurosweep.evaluation.metrics import ORDERED_METRICS, defined, score
from neurosweep.evaluation.predictions import Predictions
from neurosweep.files import write_json
from neurosweep.frames import write_csv
from neurosweep.progress import log
from neurosweep.promotion.bundling import make_bundle
from neurosweep.promotion.scoring import summaries
from neurosweep.reporting.findings import Findings
from neurosweep.reporting.page import write_report
from neurosweep.reporting.wording import number
from neurosweep.workspace import paths
from neurosweep.workspace.outputs import Outputs, covariates

_HEADLINE = (*ORDERED_METRICS, "intervals", "adjusted_for", "raw", "auc_without_images", "spread", "parts")


def run(outputs: Outputs) -> None:
    root, results, confounds = outputs.root, outputs.results, outputs.confounds
    inputs = outputs.sweep_inputs(paths.WINNER)
    bundle, tested = make_bundle(outputs, str(results.winner), results.winning_cells, inputs, root / paths.BUNDLE)
    summary = summaries(tested.units, bundle.card, None if results.leaky else covariates(outputs.items), confounds)
    summary["scan"]["auc_without_images"] = confounds.auc_alone(tested.scans)
    if parts := [score(confounds.headline(part)) for part in tested.parts]:
        summary["scan"]["spread"] = {name: defined(sd) for name, sd in pd.DataFrame(parts, dtype=float).std().items()}
        summary["scan"]["parts"] = [
            own | {"winner": part.winner} for own, part in zip(parts, results.parts, strict=True)
        ]
    whole = {"winner": results.winner, "apart": outputs.split["apart"], "test": summary}
    write_json(root / paths.EVALUATION, whole | bundle.card.flags)
    headline = {unit: {name: own[name] for name in _HEADLINE if name in own} for unit, own in summary.items()}
    write_json(root / paths.METRICS, {"test": headline} | bundle.card.flags)
    write_csv(_table(tested.scans, outputs.classes), root / paths.PREDICTIONS)
    data = outputs.cohort, outputs.split["notes"], outputs.checks, outputs.balance, outputs.images, outputs.slices
    test = tested.rows, tested.units, summary, confounds
    findings = Findings(outputs.params.tracking.name, results, bundle, *data, outputs.plans, *test)
    write_report(findings, root / paths.REPORT, root / paths.FIGURES)
    accuracy, auc = (number(summary["scan"][name]) for name in ("balanced_accuracy", "auc"))
    log.info(
        f"Test scores{confounds.adjustment.rstrip(',')}: balanced accuracy {accuracy}, AUC {auc}. See {paths.REPORT}."
    )


def _table(scans: Predictions, classes: list[str]) -> pd.DataFrame:
    names = np.array(classes)
    table = {"scan": scans.scans, "subject": scans.subjects, "label": names[scans.labels]}
    table["predicted"] = names[scans.predicted]
    return pd.DataFrame(table | {f"p({name})": scans.probabilities[:, k] for k, name in enumerate(classes)})
