"""The sweep as the tables of a paper: on the page, in LaTeX and as CSV."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from neurosweep.evaluation.metrics import METRICS
from neurosweep.reporting.wording import metric_name, number
from neurosweep.sweep.results import Candidate, Results

MOST_TABLES = 8
MOST_UNRANKED = 32
_STYLES = {"accuracy": ".2%", "balanced_accuracy": ".2%", "f1": ".2%", "loss": ".4f"}
_ROLES = {"validation": "val.", "test": "test"}
_COSTS = ["epochs", "parameters", "MFLOPs", "seconds"]


@dataclass(frozen=True)
class Line:
    """A candidate's row of a table, as text."""

    row: Candidate
    labels: list[str]
    numbers: list[str]
    marks: list[str]


@dataclass(frozen=True)
class Table:
    title: str
    labels: list[str]
    numbers: list[str]
    lines: list[Line]


def marks(results: Results) -> dict[str, list[str]]:
    """For each candidate's name, what a reader must know before comparing its scores."""
    stuck = {cell.key for cell in results.cells if cell.record.at_chance}
    # The best combination is tied with itself.
    ties = sum(row.tied for row in results.candidates) > 1

    def of(row: Candidate) -> list[str]:
        won, count = row.name == results.winner, len(stuck.intersection(row.cells))
        found = {
            "winner": won,
            "tied": row.tied and ties and not won,
            f"cut at epoch {row.epochs}": row.status == "cut",
            row.status: row.status in ("diverged", "failed"),
            "at chance" if row.at_chance else f"at chance in {count} of {len(row.cells)} cells": count > 0,
            "sees no image": row.kind == "covariates",
        }
        return [mark for mark, applies in found.items() if applies]

    return {row.name: of(row) for row in results.candidates}


def paper_tables(results: Results) -> list[Table]:
    """With three axes or more, one table for each value of the longest. Last, the candidates outside the grid."""
    axes = sorted(results.axes, key=lambda axis: -len(results.axes[axis]))
    split = axes[0] if len(axes) > 2 and len(results.axes[axes[0]]) <= MOST_TABLES else None
    inner = [axis for axis in axes if axis != split]
    roles = ["validation", "test"] if results.leaky else ["validation"]
    scores = [(role, name) for name in dict.fromkeys(["accuracy", "loss", "f1", results.metric]) for role in roles]
    heads = [f"{_ROLES[role]} {metric_name(name)}" for role, name in scores] + _COSTS
    marked = marks(results)

    def line(row: Candidate, labels: list[str]) -> Line:
        numbers = [number((getattr(row, role) or {}).get(name), _STYLES.get(name, ".3f")) for role, name in scores]
        sized = row.parameters is not None and row.flops is not None
        costs = [str(row.epochs), f"{row.parameters:,}", f"{(row.flops or 0) / 1e6:,.1f}"] if sized else ["–"] * 3
        return Line(row, labels, [*numbers, *costs, f"{row.seconds:,.1f}" if sized else "–"], marked[row.name])

    def place(row: Candidate) -> list[int]:
        return [results.axes[axis].index(row.axes[axis]) if axis in row.axes else -1 for axis in axes]

    groups: dict[str, list[Line]] = {}
    for row in sorted((row for row in results.candidates if row.kind == "combination"), key=place):
        title = f"{split}: {row.axes.get(split, 'any')}" if split else "The grid"
        groups.setdefault(title, []).append(line(row, [str(row.axes.get(a, "any")) for a in inner] or [row.name]))
    names = [axis.removesuffix(".enabled").rpartition(".")[2] for axis in inner] or ["candidate"]
    others = [line(row, [row.name]) for row in results.candidates if row.kind != "combination"]
    tables = [Table(title, names, heads, lines) for title, lines in groups.items()]
    if sum(map(len, groups.values())) > MOST_UNRANKED:
        tables.insert(
            0, Table("The ten best", ["candidate"], heads, [line(r, [r.name]) for r in results.candidates[:10]])
        )
    return tables + [Table("Outside the grid", ["candidate"], heads, others)] * bool(others)


def frame(results: Results) -> pd.DataFrame:
    """Every candidate, best first, with unrounded numbers. An undefined one is empty."""
    marked = marks(results)

    def record(row: Candidate) -> dict[str, Any]:
        scores = {"validation": row.validation} | ({"test": row.test or {}} if results.leaky else {})
        return (
            row.model_dump(include={"name", "kind", "status"})
            | {"marks": "; ".join(marked[row.name])}
            | {axis: row.axes.get(axis) for axis in results.axes}
            | {f"{role}.{name}": found.get(name) for role, found in scores.items() for name in METRICS}
            | row.model_dump(include={"epochs", "seconds", "parameters", "flops"})
            | results.flags
        )

    return pd.DataFrame(map(record, results.candidates), dtype=object)
