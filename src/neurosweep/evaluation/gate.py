"""Whether a model may become champion."""

from dataclasses import dataclass, field
from typing import Any, Literal

from neurosweep.evaluation.intervals import above_chance, difference, intervals
from neurosweep.evaluation.metrics import score
from neurosweep.evaluation.predictions import Predictions

Outcome = Literal["pass", "fail", "inconclusive"]
ALPHA = 0.025


@dataclass(frozen=True)
class Finding:
    """The outcome of one of the gate's checks, in a sentence and in numbers."""

    outcome: Outcome
    sentence: str
    numbers: dict[str, Any] = field(default_factory=dict)


def verdict(findings: list[Finding]) -> Outcome:
    """The worst outcome among the findings."""
    return min((finding.outcome for finding in findings), key=["fail", "inconclusive", "pass"].index)


def beats_chance(scans: Predictions) -> Finding:
    """Whether the AUC is above chance."""
    auc, interval, people = score(scans)["auc"], intervals(scans)["auc"], len(scans.subject_labels)
    if auc is None or interval is None:
        return Finding("inconclusive", f"AUC is undefined on the {people} test people that it has not seen.")
    p = above_chance(scans)
    outcome: Outcome = "pass" if p < ALPHA else "inconclusive" if auc > 0.5 else "fail"
    claim = {"pass": "is above chance", "inconclusive": "cannot be told from chance", "fail": "is not above chance"}
    return Finding(
        outcome,
        f"AUC {auc:.3f} ({interval[0]:.3f} to {interval[1]:.3f}) on {people} test people "
        f"{claim[outcome]} (p = {p:.3g}).",
        {"auc": auc, "interval": interval, "p": p, "subjects": people},
    )


def holds_against(challenger: Predictions, champion: Predictions, margin: float) -> Finding:
    """Non-inferiority in AUC, paired on the same scans."""
    people = len(challenger.subject_labels)
    if (found := difference(challenger, champion, "auc")) is None:
        return Finding("inconclusive", f"The {people} test people that neither model has seen allow no comparison.")
    change, low, high = found
    outcome: Outcome = "pass" if low > -margin else "fail" if high < -margin else "inconclusive"
    claim = {"pass": "loses less", "inconclusive": "may lose more", "fail": "loses more"}
    return Finding(
        outcome,
        f"Against the champion AUC changes by {change:+.3f} ({low:+.3f} to {high:+.3f}) on {people} people that "
        f"neither has seen, so it {claim[outcome]} than the margin of {margin}.",
        {"difference": change, "interval": [low, high], "margin": margin, "subjects": people},
    )
