"""How far a comparison between a sweep's combinations could move with other subjects and other seeds.

Its variance over subjects comes from their influences. That misses luck in training which moves all subjects at once.
So the scatter between repeated trainings is measured too, and the part of it that subjects do not explain is added.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from neurosweep.evaluation.contrasts import design

_ENOUGH_FREEDOM = 4


@dataclass(frozen=True)
class Noise:
    """The variance of each combination's score between trainings, and the share that subjects explain."""

    source: str
    freedom: int
    scatter: np.ndarray
    explained: np.ndarray
    repeats: np.ndarray


def training_noise(runs: Sequence[np.ndarray], codes: np.ndarray, by_fold: Callable[[], np.ndarray]) -> Noise | None:
    """From the best source at hand. A run is (seeds, 1 + subjects): scores, then influences."""
    if any(len(run) > 1 for run in runs):
        repeats = np.array([len(run) for run in runs])
        variances = np.array([run.var(axis=0, ddof=1) for run in runs if len(run) > 1])
        filled = np.tile(np.average(variances, axis=0, weights=repeats[repeats > 1] - 1), (len(runs), 1))
        filled[repeats > 1] = variances
        return Noise("seeds", int((repeats - 1).sum()), filled[:, 0], filled[:, 1:].sum(axis=1), repeats)
    single = np.concatenate(runs)
    higher = _residuals("higher-order residuals", single, design(codes, 2))
    if higher and higher.freedom >= _ENOUGH_FREEDOM:
        return higher
    scores = by_fold()
    count, folds = scores.shape
    if count > 1 and folds > 1:
        scatter = (scores - scores.mean(axis=0)).var(axis=1, ddof=1) / folds
        explained = ((single - single.mean(axis=0))[:, 1:] ** 2).sum(axis=1)
        scale = count / (count - 1)
        return Noise("folds", (count - 1) * (folds - 1), scatter * scale, explained * scale, np.ones(count))
    return _residuals("interactions", single, design(codes, 1))


def _residuals(source: str, runs: np.ndarray, columns: np.ndarray) -> Noise | None:
    """What a linear model leaves over. True effects beyond the model count as noise, which errs on the safe side."""
    projection = np.eye(len(runs)) - columns @ np.linalg.pinv(columns, rcond=1e-8)
    freedom, room = round(np.trace(projection)), np.diag(projection)
    if not freedom:
        return None
    squares, free = (projection @ runs) ** 2, room > 1e-8
    filled = np.tile(squares.sum(axis=0) / freedom, (len(runs), 1))
    filled[free] = squares[free] / room[free, None]
    return Noise(source, freedom, filled[:, 0], filled[:, 1:].sum(axis=1), np.ones(len(runs)))


def margins(weights: np.ndarray, influences: np.ndarray, classes: np.ndarray, noise: Noise, alpha: float) -> np.ndarray:
    """Half-widths of the two-sided t intervals of comparisons (M, combinations), with Satterthwaite's freedom."""
    members = classes[:, None] == np.unique(classes)
    by_class = (weights @ influences) ** 2 @ members
    squares = weights**2 / noise.repeats
    excess = noise.scatter - noise.explained
    # Pooling is steadier, but would flatter a comparison among the noisiest combinations.
    training = np.maximum(squares @ excess, squares.sum(axis=1) * max(excess.mean(), 0))
    variance = by_class.sum(axis=1) + training
    measured = np.minimum(training + squares @ noise.explained, variance)
    doubt = measured**2 / noise.freedom + by_class**2 @ (1 / np.maximum(members.sum(axis=0) - 1, 1))
    freedom = np.divide(variance**2, doubt, out=np.ones_like(doubt), where=doubt > 0)
    return stdtrit(np.maximum(freedom, 1), 1 - alpha / 2) * np.sqrt(variance)
