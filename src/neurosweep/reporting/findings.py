"""Everything that a report is made from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from neurosweep.cohort.manifest import CohortSummary
from neurosweep.cohort.summaries import BalanceSummary, CheckResult
from neurosweep.evaluation.covariates import Confounds
from neurosweep.evaluation.predictions import Predictions
from neurosweep.evaluation.summary import Summary
from neurosweep.inference.bundle import Bundle
from neurosweep.sweep.results import Candidate, Results


@dataclass(frozen=True)
class Findings:
    name: str
    results: Results
    bundle: Bundle
    cohort: CohortSummary
    split_notes: list[str]
    checks: list[CheckResult]
    balance: list[BalanceSummary]
    images: np.ndarray
    slices: pd.DataFrame
    """For each of `images`: its `path`, `label`, `subject`, `scan`, `split` and `flag`."""
    plans: pd.DataFrame
    test_rows: pd.DataFrame
    """The plan's row for each row of `test["slice"]`."""
    test: dict[str, Predictions]
    """The winner's calibrated predictions, per `scan` and per `slice`."""
    summary: dict[str, Summary]
    confounds: Confounds

    @property
    def unit(self) -> str:
        """What one test score counts. The paper protocol scores each resampled image alone."""
        return "image" if self.results.leaky else "scan"

    @cached_property
    def winner(self) -> Candidate:
        return next(row for row in self.results.candidates if row.name == self.results.winner)

    @cached_property
    def balancings(self) -> list[BalanceSummary]:
        """The first fold's counts for each of the grid's balancers, that of the best combination first."""
        plans = {cell.key: cell.combination.balance.name for cell in self.results.cells}
        counts = {each["plan"]: each for each in self.balance if each["fold"] == 0}
        used = (plans[row.cells[0]] for row in self.results.candidates if row.kind == "combination")
        return [counts[plan] for plan in dict.fromkeys(used)]
