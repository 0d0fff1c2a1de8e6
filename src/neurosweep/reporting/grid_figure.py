"""The grid as a heat map."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from neurosweep.evaluation.metrics import LOWER_IS_BETTER
from neurosweep.reporting.canvas import INK, ORANGE
from neurosweep.reporting.wording import metric_name, number, setting, short
from neurosweep.sweep.ranking import candidate
from neurosweep.sweep.results import Candidate, Results

UNSCORED = "#ebe6dd"
MOST_COLUMNS = 25
MOST_WRITTEN_COLUMNS = 14
MOST_NAMED_ROWS = 48


def panels(results: Results) -> dict[str, list[Candidate]]:
    """The combinations at the end and, if halving cut some, before that at the one budget which all had."""
    final = [row for row in results.candidates if row.kind == "combination"]
    if not (cuts := [row.epochs for row in final if row.status == "cut"]):
        return {"Trained in full": final}
    budget = min(cuts)
    early = {
        cell.key: cell.model_copy(update={"budget": budget, "record": cell.record.until(budget)})
        for cell in results.cells
    }
    first = [candidate([early[key] for key in row.cells]) for row in final]
    return {
        f"All, up to epoch {budget}": [
            row.model_copy(update={"status": "finished"}) if row.status == "cut" else row for row in first
        ],
        "Trained in full": final,
    }


def heat_map(results: Results) -> Figure | None:
    if not results.axes:
        return None
    across = _column_axes(results.axes)
    down = [axis for axis in results.axes if axis not in across]
    rows, columns = (list(itertools.product(*(results.axes[axis] for axis in side))) for side in (down, across))
    shown, metric = panels(results), results.metric
    known = [score for found in shown.values() for row in found if (score := _score(row, metric)) is not None]
    norm = Normalize(min(known, default=0) - 0.01, max(known, default=1) + 0.01)
    colours = matplotlib.colormaps["Blues_r" if metric in LOWER_IS_BETTER else "Blues"].with_extremes(bad=UNSCORED)
    roomy = len(rows) <= MOST_NAMED_ROWS and len(columns) * len(shown) <= MOST_WRITTEN_COLUMNS
    names = [_name(across, column) for column in columns]
    turned = max(map(len, names)) > 9 and len(columns) * len(shown) > 2
    height = 1.5 + turned + 0.29 * min(len(rows), MOST_NAMED_ROWS)
    figure = Figure((3.4 + len(shown) * np.clip(0.72 * len(columns), 1.6, 8.6 / len(shown)), height))
    plots = figure.subplots(1, len(shown), sharey=True, squeeze=False)[0]
    for plot, (title, found) in zip(plots, shown.items(), strict=True):
        values = np.full((len(rows), len(columns)), np.nan)
        for row in found:
            for y, x in itertools.product(_places(row, down, rows), _places(row, across, columns)):
                values[y, x] = score = _score(row, metric)
                if roomy:
                    ink = "white" if score is not None and sum(colours(norm(score))[:3]) < 1.7 else INK
                    plot.text(x + 0.5, y + 0.5, _text(row, score), c=ink, ha="center", va="center", in_layout=False)
                if row.name == results.winner and plot is plots[-1]:
                    plot.add_patch(Rectangle((x, y), 1, 1, fill=False, color=ORANGE, lw=2.2, clip_on=False))
        mesh = plot.pcolormesh(values, cmap=colours, norm=norm, edgecolors="white", lw=float(roomy), zorder=0)
        plot.set_xticks(np.arange(len(columns)) + 0.5, names, rotation=90 * turned)
        plot.set(title=title, xlabel=", ".join(across), xlim=(0, len(columns)), ylim=(len(rows), 0))
        plot.tick_params(length=0)
        plot.spines[:].set_visible(False)
    step = math.ceil(len(rows) / MOST_NAMED_ROWS)
    plots[0].set_yticks(np.arange(0, len(rows), step) + 0.5, [_name(down, row) for row in rows[::step]])
    if roomy and any(row.at_chance and row.status == "finished" for found in shown.values() for row in found):
        figure.supxlabel("* training loss still at chance", x=0.99, ha="right", size=8)
    figure.colorbar(mesh, ax=plots, label=f"validation {metric_name(metric)}", pad=0.02, aspect=6 * height)
    return figure


def _column_axes(axes: dict[str, list[Any]]) -> list[str]:
    """From the last axis back, those that leave the map no wider than it is high."""
    chosen: list[str] = []
    width, total = 1, math.prod(map(len, axes.values()))
    for axis, values in reversed(axes.items()):
        if width * len(values) <= min(MOST_COLUMNS, total**0.5):
            chosen, width = [axis, *chosen], width * len(values)
    return chosen


def _places(row: Candidate, axes: Sequence[str], points: Sequence[tuple[Any, ...]]) -> list[int]:
    """A combination that an axis cannot affect stands at each of that axis's values."""
    own = [(index, row.axes[axis]) for index, axis in enumerate(axes) if axis in row.axes]
    return [place for place, point in enumerate(points) if all(point[index] == value for index, value in own)]


def _score(row: Candidate, metric: str) -> float | None:
    return row.validation.get(metric) if row.status == "finished" else None


def _text(row: Candidate, score: float | None) -> str:
    if row.status == "finished":
        return number(score) + "*" * row.at_chance
    return f"cut at {row.epochs}" if row.status == "cut" else row.status


def _name(axes: Sequence[str], values: Sequence[Any]) -> str:
    return short(" · ".join(setting(axis, value) for axis, value in zip(axes, values, strict=True)), 56)
