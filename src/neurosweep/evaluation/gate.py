"""Whether a model may become champion. Each verdict is read off the interval that its sentence shows."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from neurosweep.evaluation.covariates import Confounds
from neurosweep.evaluation.intervals import difference, intervals
from neurosweep.evaluation.metrics import score
from neurosweep.evaluation.predictions import Predictions

Outcome = Literal["pass", "fail", "inconclusive"]
_NAMES = {"auc": "AUC", "balanced_accuracy": "Balanced accuracy"}
_CHANCE = {"pass": "is above chance", "inconclusive": "cannot be told from chance", "fail": "is not above chance"}
_ADDS = {"pass": "add something", "inconclusive": "may add nothing", "fail": "add nothing"}


@dataclass(frozen=True)
class Finding:
    """The outcome of one of the gate's checks, in a sentence and in numbers."""

    outcome: Outcome
    sentence: str
    numbers: dict[str, Any] = field(default_factory=dict)


def verdict(findings: list[Finding]) -> Outcome:
    """The worst outcome among the findings."""
    return min((finding.outcome for finding in findings), key=["fail", "inconclusive", "pass"].index)


def works(scans: Predictions, confounds: Confounds) -> list[Finding]:
    """Whether the ranking and the labels beat chance, and whether the images add to any covariates."""
    headline = confounds.headline(scans)
    findings = [beats_chance(headline, metric, confounds.adjustment) for metric in _NAMES]
    if confounds.weights is None:
        return findings
    # Where the classes differ, the headline AUC is the adjusted one already.
    alike = findings[0] if confounds.differing else beats_chance(confounds.adjusted(scans))
    alone = confounds.auc_alone(scans)
    sentence = f"A model of {confounds.listed} alone has an AUC of {alone:.3f}. " if alone is not None else ""
    if alike.numbers:
        given = f"the images give {_shown(alike.numbers)}, so they {_ADDS[alike.outcome]}"
        sentence += f"Among people alike in {confounds.listed}, {given}."
    else:
        sentence += f"Too few people are alike in {confounds.listed} to tell whether the images add anything."
    return [*findings, Finding(alike.outcome, sentence, alike.numbers | {"auc_without_images": alone})]


def beats_chance(scans: Predictions, metric: str = "auc", adjustment: str = "") -> Finding:
    """Passes when the metric's whole 95% interval lies above what guessing gives."""
    value, interval, people = score(scans)[metric], intervals(scans)[metric], len(scans.subject_labels)
    classes, name = len(np.unique(scans.labels)), _NAMES[metric] + adjustment
    if value is None or interval is None or classes < 2:
        return Finding("inconclusive", f"{name} is undefined on the {people} test people that it has not seen.")
    chance = 0.5 if metric == "auc" else 1 / classes
    outcome: Outcome = "pass" if interval[0] > chance + 5e-4 else "inconclusive" if value > chance + 1e-9 else "fail"
    numbers = {metric: value, "interval": interval, "chance": chance, "subjects": people}
    return Finding(outcome, f"{name} {_shown(numbers)} on {people} test people {_CHANCE[outcome]}.", numbers)


def holds_against(challenger: Predictions, champion: Predictions, margin: float) -> Finding:
    """Non-inferiority in AUC, paired on the same scans."""
    people = len(challenger.subject_labels)
    if (found := difference(challenger, champion, "auc")) is None:
        return Finding("inconclusive", f"The {people} people that can test both models allow no comparison.")
    change, low, high = found
    outcome: Outcome = "pass" if low > -margin else "fail" if high < -margin else "inconclusive"
    claim = {"pass": "loses less", "inconclusive": "may lose more", "fail": "loses more"}
    return Finding(
        outcome,
        f"Against the champion AUC changes by {change:+.3f} ({low:+.3f} to {high:+.3f}) on {people} people that "
        f"were held out from both, so it {claim[outcome]} than the margin of {margin}.",
        {"difference": change, "interval": [low, high], "margin": margin, "subjects": people},
    )


def _shown(numbers: dict[str, Any]) -> str:
    return "{:.3f} ({:.3f} to {:.3f})".format(next(iter(numbers.values())), *numbers["interval"])
