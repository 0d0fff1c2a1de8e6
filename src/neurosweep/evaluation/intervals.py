"""95% intervals, paired differences and a test against chance, with the subject as the unit.

The bootstrap is the Bayesian one: a draw reweights the subjects within each class, so no draw loses a class. A plain
bootstrap of a perfect score has no width. Here each class gains a fraction of an imaginary subject, whom the model
gets wrong for one end of the interval and right for the other, as in the Clopper–Pearson interval for a proportion.
"""

from collections.abc import Sequence

import numpy as np

from neurosweep.evaluation.metrics import METRICS, Tally, by_class, overall, score, tally
from neurosweep.evaluation.predictions import Predictions, concatenate

DRAWS = 1000
PERMUTATIONS = 1999
_THRESHOLDS = 64
# Imaginary subjects: per class for the confusion matrix, and in all for AUC and loss, which one subject moves further.
# In a difference each counts twice, against one model and for the other. benchmarks/intervals.py checks the coverage.
_IMAGINARY = (0.5, 0.5)
_IMAGINARY_PAIRED = (0.25, 0.125)
# Outer parts train on each other's test people, so their errors go together. benchmarks/gate.py checks the factor.
_POOLED_VARIANCE = 1.4

Interval = list[float] | None


def intervals(p: Predictions, names: Sequence[str] = METRICS) -> dict[str, Interval]:
    """[low, high] for every metric of `score`, or None where the metric is undefined."""
    return with_classes(p, names)[0] if p.usable else dict.fromkeys(names)


def with_classes(
    p: Predictions, names: Sequence[str] = METRICS
) -> tuple[dict[str, Interval], list[dict[str, Interval]]]:
    """The intervals of usable predictions, overall and for each class against the rest."""
    sums = (tally(p), *_draws(p, _IMAGINARY))
    exact, worse, better = map(overall, sums)
    whole = {name: _interval(exact[name][0], worse[name], better[name]) for name in names}
    whole["accuracy"] = _accuracy(p)
    if calibration := whole["calibration_error"]:
        # Noise inflates a sum of absolute gaps, and so every draw. The lower end comes from the triangle inequality.
        observed, *drawn = (each.overconfidence / each.rows[:, None] for each in sums)
        reach = np.quantile(np.abs(drawn - observed).sum(axis=-1), 0.975)
        calibration[0] = max(0.0, float(exact["calibration_error"][0] - reach))
    exact, worse, better = map(by_class, sums)
    return whole, [
        {name: _interval(exact[name][0, k], worse[name][:, k], better[name][:, k]) for name in exact}
        for k in range(p.logits.shape[1])
    ]


def difference(a: Predictions, b: Predictions, metric: str) -> tuple[float, float, float] | None:
    """The metric of `a` minus that of `b` on the same scans, with its interval. None if either is undefined."""
    a, b = (p.take(np.argsort(p.scans, kind="stable")) for p in (a, b))
    if not all(np.array_equal(getattr(a, name), getattr(b, name)) for name in ("scans", "subjects", "labels")):
        raise ValueError("A paired difference needs the same scans, subjects and labels on both sides.")
    first, second = score(a)[metric], score(b)[metric]
    if first is None or second is None:
        return None
    a_worse, a_better, b_worse, b_better = (overall(t)[metric] for p in (a, b) for t in _draws(p, _IMAGINARY_PAIRED))
    estimate = round(first - second, 12)
    ends = _interval(estimate, a_worse - b_better, a_better - b_worse)
    return (estimate, ends[0], ends[1]) if ends else None


def above_chance(p: Predictions) -> float:
    """One-sided p-value of the subjects' macro AUC, by permuting labels between subjects. 1 if AUC is undefined."""
    labels = p.subject_labels
    present, counts = np.unique(labels, return_counts=True)
    if not p.usable or len(present) < 2:
        return 1.0
    own = p.take(p.labels == labels[p.subject_index])
    scores = Predictions(own.logits, own.labels, own.subjects, own.subjects).by_scan().probabilities
    # Up to a constant, macro AUC is the sum of each subject's weighted rank in its own class's column.
    worth = np.zeros_like(scores)
    for k, count in zip(present, counts, strict=True):
        ordered = np.sort(scores[:, k])
        ranks = np.searchsorted(ordered, scores[:, k], "left") + np.searchsorted(ordered, scores[:, k], "right")
        worth[:, k] = ranks / (count * (len(labels) - count))
    rng, subjects = np.random.default_rng(0), np.arange(len(labels))
    shuffled = np.array([worth[subjects, rng.permutation(labels)].sum() for _ in range(PERMUTATIONS)])
    return float((1 + (shuffled >= worth[subjects, labels].sum() - 1e-9).sum()) / (1 + PERMUTATIONS))


def _inflation(p: Predictions) -> float:
    return _POOLED_VARIANCE if p.pooled.any() else 1


def _accuracy(p: Predictions) -> Interval:
    """Clopper and Pearson's exact interval, on the number of independent rows that the subjects are worth.

    That number is Korn and Graubard's. It is the subjects' own count where each has one row, or all rows agree.
    """
    from scipy.special import betaincinv

    sizes, hits = (np.bincount(p.subject_index, p.weights * each) for each in (1, p.predicted == p.labels))
    share, count = hits.sum() / sizes.sum(), sizes.sum() ** 2 / (sizes @ sizes)
    variance = ((hits - share * sizes) ** 2).sum() / sizes.sum() ** 2
    if variance > 1e-12:
        # One more subject, all wrong or all right, keeps a few similar ones from passing for many.
        count = min(share * (1 - share) / (variance + max(share * (1 - share) / count - variance, 0) / count), len(p))
    right, wrong = np.array([share, 1 - share]) * count / _inflation(p)
    low = betaincinv(right, wrong + 1, 0.025) if right > 1e-9 else 0
    return [round(float(low), 12), round(float(betaincinv(right + 1, wrong, 0.975) if wrong > 1e-9 else 1), 12)]


def _draws(p: Predictions, imaginary: tuple[float, float]) -> tuple[Tally, Tally]:
    """Bootstrap draws that lean down, and the same draws leaning up. The weights depend only on subjects and labels."""
    present = np.unique(p.labels)
    subjects, extra = len(p.subject_labels), len(present)
    # The imaginary subjects are a little surer than the model ever was.
    sure = (np.ptp(p.log_probabilities, axis=1).max() + 0.01) * np.eye(p.logits.shape[1])[present]
    ids = p.subjects[:1].repeat(extra)
    rows = concatenate([p, Predictions(-sure, present, ids, ids), Predictions(sure, present, ids, ids)])
    sums = tally(rows, np.concatenate([p.subject_index, subjects + np.arange(2 * extra)]), _THRESHOLDS)
    # A wrong one is mistaken for every other class in equal parts, so that no class's precision escapes the doubt.
    sums = sums._replace(confusion=sums.confusion.astype(float))
    for column, k in enumerate(present):
        if len(others := present[present != k]):
            sums.confusion[subjects + column] = 0
            sums.confusion[subjects + column, k, others] = 1 / len(others)

    rng = np.random.default_rng(0)
    weights = rng.standard_gamma(1 / _inflation(p), (DRAWS, subjects)) * _inflation(p)
    added = np.stack([rng.standard_gamma(shape, (DRAWS, extra)) for shape in (imaginary[0], imaginary[1] / extra)])
    for column, k in enumerate(present):
        if (stratum := p.subject_labels == k).any():
            scale = weights[:, stratum].mean(axis=1)
            weights[:, stratum] /= scale[:, None]
            added[:, :, column] /= scale
    # An imaginary subject counts as much as a typical real one, and no less than one who is not weighted down.
    for_counts, for_scores = added * len(p) / subjects * max(1, p.weights @ p.weights / p.weights.sum())

    worse, better = [], []
    for part in sums:
        real, wrong, right = np.split(part, [subjects, subjects + extra])
        drawn, lean = np.tensordot(weights, real, 1), for_counts if part is sums.confusion else for_scores
        worse.append(drawn + np.tensordot(lean, wrong, 1))
        better.append(drawn + np.tensordot(lean, right, 1))
    return Tally(*worse), Tally(*better)


def _interval(estimate: float, worse: np.ndarray, better: np.ndarray) -> Interval:
    ends = np.append(np.quantile([worse, better], [0.025, 0.975], axis=1), estimate)
    return [round(float(end), 12) for end in (ends.min(), ends.max())] if np.isfinite(ends).all() else None
