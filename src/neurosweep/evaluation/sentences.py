"""An effect of `evaluation.effects` in one plain sentence."""

from typing import Any

from neurosweep.evaluation.metrics import LOWER_IS_BETTER


def main(effect: dict[str, Any], metric: str) -> str:
    """One axis's effect."""
    axis, rows = effect["axis"], effect["differences"]
    if effect["measurable"] is None:
        return f"The effect of {axis} cannot be measured: {_why_not(rows)}."
    if not effect["measurable"]:
        return f"{axis} makes no measurable difference ({_bound(rows, metric)})."
    worse = sorted((row for row in rows if row["measurable"]), key=lambda row: -abs(row["estimate"]))
    clauses = [
        f"{axis}={row['value']} {'gains' if _gains(row, metric) else 'costs'} {_amount(row, metric)}"
        for row in worse[:3]
    ]
    more = f", the largest 3 of {len(worse)} differences" if len(worse) > 3 else ""
    return f"{', '.join(clauses)} against {axis}={effect['best']}{more}."


def interaction(effect: dict[str, Any], metric: str) -> str:
    """Whether two axes interact."""
    (first, second), rows = effect["axes"], effect["differences"]
    if effect["measurable"] is None:
        return f"Whether {first} and {second} interact cannot be measured: {_why_not(rows)}."
    if not effect["measurable"]:
        return f"{first} and {second} show no measurable interaction ({_bound(rows, metric)})."
    row = max((row for row in rows if row["measurable"]), key=lambda row: abs(row["estimate"]))
    a, b = row["values"]
    return (
        f"{first} and {second} interact: against its alternatives, {first}={a} does {_amount(row, metric)} "
        f"{'better' if _gains(row, metric) else 'worse'} with {second}={b} than without."
    )


def _why_not(rows: list[dict[str, Any]]) -> str:
    if any(row["estimate"] is not None for row in rows):
        return "with one seed and one fold it cannot be told from luck in training, so add seeds or folds"
    return "the combinations to compare are missing"


def _gains(row: dict[str, Any], metric: str) -> bool:
    return (row["estimate"] > 0) != (metric in LOWER_IS_BETTER)


def _bound(rows: list[dict[str, Any]], metric: str) -> str:
    largest = max(abs(end) for row in rows for end in row["interval"] or ())
    if metric != "loss" and largest >= 1:
        return "too few runs to rule out any size"
    return f"up to {_number(largest, metric)} {_unit(metric)} is possible"


def _amount(row: dict[str, Any], metric: str) -> str:
    low, high = sorted(map(abs, row["interval"]))
    estimate = _number(abs(row["estimate"]), metric)
    return f"{estimate} {_unit(metric)} ({_number(low, metric)} to {_number(high, metric)})"


def _number(value: float, metric: str) -> str:
    return f"{value:.3f}" if metric == "loss" else f"{100 * value:.1f}"


def _unit(metric: str) -> str:
    return "in loss" if metric == "loss" else "points"
