"""Which settings of a sweep matter, how sure that is, and which combinations cannot be told from the best."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from neurosweep.evaluation import contrasts, sentences
from neurosweep.evaluation.influence import influence
from neurosweep.evaluation.metrics import LOWER_IS_BETTER, score
from neurosweep.evaluation.noise import Noise, margins, training_noise
from neurosweep.evaluation.predictions import Predictions, concatenate

# A sweep's 5% chance of any false claim is shared between its effects and its gaps to the best combination.
_ALPHA_EFFECTS = 0.04
_ALPHA_GAPS = 0.01
Effect = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    """One combination: its value on each axis, and `seeds[s][f]`, the validation predictions of seed s in fold f."""

    axes: Mapping[str, Any]
    seeds: Sequence[Sequence[Predictions]]


@dataclass(frozen=True)
class _Grid:
    """The combinations that have a score, and what is needed to compare them."""

    values: dict[str, list[Any]]
    codes: np.ndarray
    scores: np.ndarray
    influences: np.ndarray
    classes: np.ndarray
    noise: Noise | None

    def compare(self, weights: np.ndarray | None, alpha: float, testable: bool = True) -> dict[str, Any]:
        """A difference with its interval. `measurable` is None when nothing can be said."""
        estimate = None if weights is None else round(float(weights @ self.scores), 12)
        if weights is None or estimate is None or self.noise is None or not testable:
            return {"estimate": estimate, "interval": None, "measurable": None}
        margin = float(margins(weights[None], self.influences, self.classes, self.noise, alpha)[0])
        return {
            "estimate": estimate,
            "interval": [estimate - margin, estimate + margin],
            "measurable": abs(estimate) > margin,
        }


def effects(outcomes: Sequence[Outcome], metric: str = "balanced_accuracy") -> dict[str, Any]:
    """Main effects, pairwise interactions and ties with the best, for outcomes that had the same budget."""
    _check(outcomes)
    runs = [_runs(outcome, metric) for outcome in outcomes]
    kept = [index for index, run in enumerate(runs) if len(run)]
    result: dict[str, Any] = {"metric": metric, "noise": None, "comparisons": 0}
    result |= {"main": [], "interactions": [], "combinations": [], "best": None}
    result["left_out"] = [dict(outcome.axes) for outcome, run in zip(outcomes, runs, strict=True) if not len(run)]
    if not kept:
        return result
    grid = _grid([outcomes[index] for index in kept], [runs[index] for index in kept], metric)
    merit = -grid.scores if metric in LOWER_IS_BETTER else grid.scores
    pairs = {pair: contrasts.interactions(grid.codes, *pair) for pair in combinations(range(len(grid.values)), 2)}
    # Bonferroni's correction. The best is picked after the fact, so every pair that could have been shown counts.
    family = sum(comb(len(values), 2) for values in grid.values.values()) + sum(map(len, pairs.values()))
    alpha, gap_alpha = _ALPHA_EFFECTS / max(family, 1), _ALPHA_GAPS / max(comb(len(kept), 2), 1)
    best = int(merit.argmax())
    against_best = [grid.compare(row, gap_alpha) for row in np.eye(len(kept)) - np.eye(len(kept))[best]]
    main = [
        _main(grid, axis, code, alpha, metric) for axis, code in enumerate(contrasts.best_values(grid.codes, merit))
    ]
    return result | {
        "noise": grid.noise.source if grid.noise else None,
        "comparisons": family,
        "main": _with_unscored(main, [outcomes[index] for index in kept], result["left_out"]),
        "interactions": [_interaction(grid, pair, found, alpha, metric) for pair, found in pairs.items()],
        "combinations": [
            {"index": index, "axes": dict(outcomes[index].axes), "score": float(value), "tied": not gap["measurable"]}
            | gap
            for index, value, gap in zip(kept, grid.scores, against_best, strict=True)
        ],
        "best": kept[best],
    }


def _with_unscored(main: list[Effect], kept: list[Outcome], left_out: list[dict[str, Any]]) -> list[Effect]:
    """Add each value whose cells all broke, which is the plainest effect of all."""
    found = {effect["axis"]: effect for effect in main}
    for axis, first in kept[0].axes.items():
        scored = [outcome.axes[axis] for outcome in kept]
        if unscored := list({repr(axes[axis]): axes[axis] for axes in left_out if axes[axis] not in scored}.values()):
            effect = found.setdefault(axis, {"axis": axis, "best": first, "differences": [], "sentence": ""})
            others = f" Among the other values, {effect['sentence']}" * bool(effect["sentence"])
            broken = f"{axis}={', '.join(map(str, unscored))} has no score: all its cells diverged or failed.{others}"
            effect |= {"unscored": unscored, "measurable": True, "sentence": broken}
    return list(found.values())


def _check(outcomes: Sequence[Outcome]) -> None:
    if any(outcome.axes.keys() != outcomes[0].axes.keys() for outcome in outcomes):
        raise ValueError("Every outcome must have the same axes.")
    rows = {
        tuple(frozenset(zip(p.scans.tolist(), p.subjects.tolist(), p.labels.tolist(), strict=True)) for p in folds)
        for outcome in outcomes
        for folds in outcome.seeds
    }
    if len(rows) > 1:
        raise ValueError("Every outcome and seed must have the same scans, subjects and labels in each fold.")


def _runs(outcome: Outcome, metric: str) -> np.ndarray:
    """A row for each seed that has a score: that score, then the subjects' influences."""
    rows = [np.append(*influence(folds, metric)) for folds in outcome.seeds]
    return np.array([row for row in rows if np.isfinite(row).all()])


def _grid(outcomes: list[Outcome], runs: list[np.ndarray], metric: str) -> _Grid:
    # Keyed by repr, since a value may be a list.
    seen = {axis: {repr(outcome.axes[axis]): outcome.axes[axis] for outcome in outcomes} for axis in outcomes[0].axes}
    varied = {axis: values for axis, values in seen.items() if len(values) > 1}
    codes = np.array([[list(varied[axis]).index(repr(o.axes[axis])) for axis in varied] for o in outcomes], dtype=int)
    if len(set(map(tuple, codes))) < len(codes):
        raise ValueError("Two outcomes have the same axis values. Give them as seeds of one outcome.")

    def by_fold() -> np.ndarray:
        scores = np.array([[score(fold)[metric] for fold in o.seeds[0]] for o in outcomes], dtype=float)
        return scores[:, np.isfinite(scores).all(axis=0)]

    means = np.array([run.mean(axis=0) for run in runs])
    classes = concatenate(outcomes[0].seeds[0]).subject_labels
    values = {axis: list(found.values()) for axis, found in varied.items()}
    return _Grid(values, codes, means[:, 0], means[:, 1:], classes, training_noise(runs, codes, by_fold))


def _main(grid: _Grid, axis: int, best: int, alpha: float, metric: str) -> dict[str, Any]:
    name, values = list(grid.values.items())[axis]
    rows = [
        {"value": value} | grid.compare(contrasts.main(grid.codes, axis, code, best), alpha)
        for code, value in enumerate(values)
        if code != best
    ]
    effect = {"axis": name, "best": values[best], "measurable": _any_measurable(rows), "differences": rows}
    return effect | {"sentence": sentences.main(effect, metric)}


def _interaction(
    grid: _Grid, pair: tuple[int, int], found: dict[tuple[int, int], np.ndarray], alpha: float, metric: str
) -> dict[str, Any]:
    first, second = (list(grid.values)[axis] for axis in pair)
    testable = grid.noise is not None and grid.noise.source != "interactions"
    rows = [
        {"values": [grid.values[first][a], grid.values[second][b]]} | grid.compare(weights, alpha, testable)
        for (a, b), weights in found.items()
    ]
    effect = {"axes": [first, second], "measurable": _any_measurable(rows), "differences": rows}
    return effect | {"sentence": sentences.interaction(effect, metric)}


def _any_measurable(rows: list[dict[str, Any]]) -> bool | None:
    return max((row["measurable"] for row in rows if row["interval"]), default=None)
