"""The grid as a heat map."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from neurosweep.evaluation.metrics import LOWER_IS_BETTER
from neurosweep.reporting.canvas import INK, ORANGE
from neurosweep.reporting.wording import metric_name, number, setting, short
from neurosweep.sweep.ranking import candidate
from neurosweep.sweep.results import Candidate, Results

MOST_COLUMNS = 12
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
    shown = panels(results)
    scores = {title: [_score(row, results.metric) for row in found] for title, found in shown.items()}
    known = [score for found in scores.values() for score in found if score is not None]
    norm = Normalize(min(known, default=0) - 0.01, max(known, default=1) + 0.01)
    colours = matplotlib.colormaps["Blues_r" if results.metric in LOWER_IS_BETTER else "Blues"].with_extremes(
        bad="#f3f1ee"
    )
    size = (3.6 + len(shown) * max(1.6, min(0.75, 9 / len(shown) / len(columns)) * len(columns)), 1.5)
    figure = Figure((size[0], size[1] + 0.29 * min(len(rows), MOST_NAMED_ROWS)))
    plots = figure.subplots(1, len(shown), sharey=True, squeeze=False)[0]
    for plot, (title, found) in zip(plots, shown.items(), strict=True):
        values = np.full((len(rows), len(columns)), np.nan)
        for row, score in zip(found, scores[title], strict=True):
            for y, x in itertools.product(_places(row, down, rows), _places(row, across, columns)):
                values[y, x] = np.nan if score is None else score
                won = row.name == results.winner and plot is plots[-1]
                if len(rows) <= MOST_NAMED_ROWS:
                    dark = score is not None and sum(colours(norm(score))[:3]) < 1.55
                    _annotate(plot, x, y, _text(row, score), "white" if dark else INK, small=len(columns) > 6)
                if won:
                    plot.fill(x + np.array([0, 1, 1, 0]), y + np.array([0, 0, 1, 1]), fill=False, ec=ORANGE, lw=2.2)
        edge = float(len(rows) <= MOST_NAMED_ROWS)
        mesh = plot.pcolormesh(values, cmap=colours, norm=norm, edgecolors="white", linewidth=edge, zorder=0)
        turned = {"rotation": 40, "ha": "right"} if len(columns) > 6 else {}
        plot.set_xticks(np.arange(len(columns)) + 0.5, [_name(across, c, "\n", 14) for c in columns], **turned)
        plot.set(title=title, xlabel=", ".join(across), xlim=(0, len(columns)), ylim=(len(rows), 0))
        plot.tick_params(length=0)
        plot.spines[:].set_visible(False)
    step = math.ceil(len(rows) / MOST_NAMED_ROWS)
    plots[0].set_yticks(np.arange(0, len(rows), step) + 0.5, [_name(down, row, " · ", 44) for row in rows[::step]])
    if any(row.at_chance and row.status == "finished" for found in shown.values() for row in found):
        figure.supxlabel("* training loss still at chance", x=0.99, ha="right", size=8)
    figure.colorbar(mesh, ax=plots, label=f"validation {metric_name(results.metric)}", pad=0.02, aspect=25)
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


def _annotate(plot: Axes, x: int, y: int, text: str, colour: str, small: bool) -> None:
    size = 6 if small else 8.5
    plot.text(x + 0.5, y + 0.5, text, color=colour, size=size, ha="center", va="center", in_layout=False)


def _name(axes: Sequence[str], values: Sequence[Any], between: str, most: int) -> str:
    return between.join(short(setting(axis, value), most) for axis, value in zip(axes, values, strict=True))
