"""Choosing the winner: the simplest of the candidates that cannot be told from the best."""

from collections.abc import Callable, Sequence

import numpy as np

from neurosweep.evaluation.influence import influence
from neurosweep.evaluation.predictions import Predictions
from neurosweep.sweep.results import Candidate

_WIDEST_TIE = 0.05
_SIMPLER = 10


def choose(rows: Sequence[Candidate], folds: Callable[[Candidate], list[Predictions]], metric: str) -> Candidate:
    """Mark the ties among finished `rows`, which come best first, and return the winner.

    A row is tied when its score is within 0.05 of the best, it has learned something, and the paired 95% interval of
    the gap includes 0. A tied row is simpler with a tenth of the parameters, or as one combination against an ensemble.
    """
    best, influences = rows[0], influence(folds(rows[0]), metric)[1]
    for row in rows:
        gap = abs((best.validation[metric] or 0) - (row.validation[metric] or 0))
        if row is best or (gap <= _WIDEST_TIE and not row.at_chance):
            own = influence(folds(row), metric)[1]
            row.tied = own.shape == influences.shape and bool(gap <= 1.96 * np.linalg.norm(own - influences))
    tied = [row for row in rows if row.tied and row.kind != "ensemble"] or [best]
    fewest = min(row.parameters or 0 for row in tied)
    return next(row for row in tied if (row.parameters or 0) <= _SIMPLER * fewest)
