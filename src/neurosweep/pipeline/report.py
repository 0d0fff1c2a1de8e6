"""Handing a study's outputs to the report."""

from typing import Any

import pandas as pd

from neurosweep.evaluation.predictions import Predictions
from neurosweep.frames import read_csv
from neurosweep.inference.bundle import Bundle
from neurosweep.pipeline import layout as at
from neurosweep.pipeline.data import Outputs
from neurosweep.reporting.findings import Findings
from neurosweep.reporting.page import write_report
from neurosweep.sweep.results import Results


def report(
    study: Outputs,
    results: Results,
    bundle: Bundle,
    rows: pd.DataFrame,
    test: dict[str, Predictions],
    summary: dict[str, Any],
) -> None:
    """Write the page and its figures, for a winner that was scored on the plan's test `rows`."""
    findings = Findings(
        name=study.params.tracking.name,
        results=results,
        bundle=bundle,
        cohort=study.report(at.COHORT),
        split_notes=study.report(at.SPLIT)["notes"],
        checks=study.report(at.CHECKS),
        balance=study.report(at.BALANCE),
        images=study.images,
        slices=study.slices.assign(flag=read_csv(study.path(at.SLICES))["flag"]),
        plans=study.plans,
        test_rows=rows,
        test=test,
        summary=summary,
    )
    write_report(findings, study.root / at.REPORT, study.root / at.FIGURES)
