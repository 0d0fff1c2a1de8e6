"""Two-sample tests between a window of scans and a reference, with Bonferroni's correction."""

import warnings
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field, computed_field
from scipy.stats import brunnermunzel, mannwhitneyu, norm

from neurosweep.inference.drift.reference import SLICES, Table, meaning

FEWEST = 10
# How the three tests share a signal's part of the level.
_SHARES = (0.6, 0.2, 0.2)
# From this effect on, the median has moved whichever test found it.
_ONE_SIDED = 0.7
# With a smaller share of the reference's slices than this, scans are partial.
_WHOLE = 0.9
State = Literal["too_few_scans", "steady", "drift"]


class Signal(BaseModel):
    """A signal that has moved."""

    name: str
    direction: Literal["up", "down", "wider"]
    reference: float = Field(description="The reference's median")
    current: float = Field(description="The window's median")
    effect: float = Field(description="From -1, every scan below the whole reference, to 1, every scan above it")
    p: float = Field(description="Corrected for the number of tests")

    @property
    def sentence(self) -> str:
        if self.direction == "wider":
            return f"{meaning(self.name)} varies more from scan to scan."
        verb = "rose" if self.direction == "up" else "fell"
        was, now = (float(f"{median:.3g}") for median in (self.reference, self.current))
        return f"{meaning(self.name)} {verb}: median {was:g} to {now:g}."


class Comparison(BaseModel):
    """The result of a drift test."""

    state: State
    scans: int
    reference_scans: int
    level: float = Field(default=0, description="The chance of a false alarm that this comparison was allowed")
    partial: bool = Field(default=False, description="Whether the scans have fewer slices than the reference's")
    signals: list[Signal] = Field(default=[], description="Those that moved, the clearest first")
    effects: dict[str, float] = Field(default={}, description="The effect of every signal")

    @computed_field(description="Null with too few scans")  # type: ignore[prop-decorator]
    @property
    def drift(self) -> bool | None:
        return None if self.state == "too_few_scans" else self.state == "drift"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def sentences(self) -> list[str]:
        counts = f"{self.scans} scan{'s' * (self.scans != 1)} against a reference of {self.reference_scans}"
        verdict = {"too_few_scans": "Too few scans to tell", "steady": "No drift found", "drift": "Drift"}[self.state]
        caveat = " They have fewer slices than the reference's, so the tests are less sure." * self.partial
        return [f"{verdict}: {counts}.{caveat}", *(signal.sentence for signal in self.signals)]


def compare(reference: Table, window: Table, level: float) -> Comparison:
    """Three rank tests for each signal, which assume nothing but independent scans.

    Mann–Whitney on the values finds a shift, and on their distances from the pooled median a wider spread; its normal
    approximation errs towards no alarm in the tails. The count of scans beyond the reference's range finds a shift in
    some of the scans, as when a second scanner joins.
    """
    names = [name for name in reference if name in window and name != SLICES]
    old, new = (len(next(iter(side.values()), ())) for side in (reference, window))
    if min(old, new) < FEWEST or len(names) * _least_p(old, new) / _SHARES[0] > level:
        return Comparison(state="too_few_scans", scans=new, reference_scans=old, level=level)
    before, now = (np.array([side[name] for name in names], float) for side in (reference, window))
    middle = np.median(np.hstack([before, now]), axis=1, keepdims=True)
    shift = mannwhitneyu(now, before, axis=1, method="asymptotic")
    spread = mannwhitneyu(abs(now - middle), abs(before - middle), axis=1, alternative="greater", method="asymptotic")
    beyond = np.maximum((now > before.max(1, keepdims=True)).sum(1), (now < before.min(1, keepdims=True)).sum(1))
    # The chance that so many of the highest pooled values, or of the lowest, all belong to the window.
    outside = 2 * np.cumprod([1, *((new - k) / (old + new - k) for k in range(new))])[beyond]
    chances = np.nan_to_num([shift.pvalue, spread.pvalue, outside], nan=1)
    if partial := bool(np.percentile(window[SLICES], 10) < _WHOLE * np.percentile(reference[SLICES], 10)):
        # Means over fewer slices vary more with no drift at all. Only Brunner and Munzel's test allows for that.
        # It warns and gives NaN for samples with no overlap, where Mann–Whitney's figure stands.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            chances[0] = np.fmax(chances[0], brunnermunzel(now, before, axis=1).pvalue)
        chances[1:] = 1
    corrected = len(names) * chances.T / _SHARES
    effects = 2 * shift.statistic / (old * new) - 1
    moved = [
        Signal(
            name=name,
            direction="wider" if p[0] > level and abs(effect) < _ONE_SIDED else "up" if effect > 0 else "down",
            reference=np.median(was),
            current=np.median(values),
            effect=effect,
            p=p.min(),
        )
        for name, p, effect, was, values in zip(names, corrected, effects, before, now, strict=True)
        if p.min() <= level
    ]
    return Comparison(
        state="drift" if moved else "steady",
        scans=new,
        reference_scans=old,
        level=level,
        partial=partial,
        signals=sorted(moved, key=lambda signal: -abs(signal.effect)),
        effects=dict(zip(names, effects.tolist(), strict=True)),
    )


def _least_p(old: int, new: int) -> float:
    """What two samples without any overlap would get."""
    return float(2 * norm.sf((old * new - 1) / 2 / np.sqrt(old * new * (old + new + 1) / 12)))
