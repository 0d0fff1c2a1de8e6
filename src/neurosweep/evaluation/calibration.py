"""A temperature and per-class offsets that turn a scan's logits into probabilities at a stated prevalence."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat

from neurosweep.errors import UserError
from neurosweep.evaluation.predictions import Predictions, log_softmax

# Standard deviations of the normal priors that keep a fit on a few dozen scans near the uncalibrated model.
_LOG_TEMPERATURE_SPREAD = 1.5
_OFFSET_SPREAD = 0.5


class Calibration(BaseModel):
    """Calibrated logits are `logits / temperature + offsets`, where classes occur at `prevalence`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    temperature: PositiveFloat
    offsets: list[float]
    prevalence: list[PositiveFloat]
    operating_point: list[float] | None = None
    """Added to the calibrated logits to choose the label. Without one, the label is the likeliest class."""

    def apply(self, logits: np.ndarray, prevalence: Sequence[float] | None = None) -> np.ndarray:
        """Calibrated log-probabilities (..., K), at another prevalence if one is given (shares or counts)."""
        calibrated = log_softmax(logits) / self.temperature + self.offsets
        if prevalence is not None:
            calibrated += np.log(_shares(prevalence, len(self.offsets)) / self.prevalence)
        return log_softmax(calibrated)


def fit(p: Predictions, prevalence: Sequence[float], trained_prior: Sequence[float]) -> Calibration:
    """Fit on validation scans. `trained_prior` is the classes' share of the training loss, after balancing.

    The model's evidence, its log-probabilities less the trained prior, is scaled and shifted to minimise the loss
    with the classes weighted evenly. Bayes' rule then adds the prevalence, so the validation set's own mix of classes
    does not enter. A class without validation rows gets Bayes' rule alone.
    """
    from scipy.optimize import minimize

    classes = p.logits.shape[1]
    assumed, prior = _shares(prevalence, classes), _shares(trained_prior, classes)
    # Dividing by the prior of a class that was never trained on would make it win everywhere.
    log_prior = np.log(np.where(np.asarray(trained_prior) > 0, prior, 1))
    present, labels = np.unique(p.labels, return_inverse=True)
    slope, shifts = 1.0, np.zeros(classes)
    if p.usable and len(present) > 1:
        evidence = (p.log_probabilities - log_prior)[:, present]
        weights = 1 / np.bincount(p.subject_index)[p.subject_index]
        people = np.bincount(labels, weights)
        # Even weights, which sum to the effective number of subjects.
        weights *= len(present) / (1 / people).sum() / people[labels]
        # Platt's soft targets give separable data a finite optimum.
        doubt = 1 / (people[labels, None] + 2)
        targets = np.where(np.eye(len(present), dtype=bool)[labels], 1 - doubt, doubt / (len(present) - 1))

        def objective(x: np.ndarray) -> float:
            loss = -weights @ (targets * log_softmax(np.exp(x[0]) * evidence + x[1:])).sum(axis=1)
            return loss + ((x[0] / _LOG_TEMPERATURE_SPREAD) ** 2 + (x[1:] ** 2).sum() / _OFFSET_SPREAD**2) / 2

        best = minimize(objective, np.zeros(1 + len(present)), bounds=[(-8, 8)] * (1 + len(present))).x
        slope, shifts[present] = np.exp(best[0]), best[1:]
    offsets = shifts - slope * log_prior + np.log(assumed)
    # Taking the prevalence out again leaves the evenly weighted fit. An unvalidated class gets no such help.
    point = np.where(np.isin(np.arange(classes), present), -np.log(assumed), -np.log(assumed.max()))
    return Calibration(
        temperature=1 / slope,
        offsets=(offsets - offsets.mean()).tolist(),
        prevalence=assumed.tolist(),
        operating_point=point.tolist(),
    )


def _shares(values: Sequence[float], classes: int) -> np.ndarray:
    shares = np.asarray(values, dtype=float)
    if shares.shape != (classes,) or not (np.isfinite(shares) & (shares >= 0)).all() or not shares.any():
        raise UserError(
            f"The prevalence is {shares.tolist()}. Give a share or a count for each of the {classes} classes."
        )
    # A floor keeps the logarithm finite for a class that never occurs.
    return np.maximum(shares / shares.sum(), 1e-9)
