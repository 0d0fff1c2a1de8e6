"""What went into the sweep and what came of it: class balance, learning curves and effects."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from neurosweep.cohort.summaries import BalanceSummary
from neurosweep.reporting.canvas import BLUE, GREY, INK, ORANGE, PALE
from neurosweep.reporting.wording import metric_name, short
from neurosweep.sweep.results import Cell, Results

MOST_DIFFERENCES = 30
# From the back to the front.
_CURVES = {"cut": ("#c3cad2", 0.8), "finished": (BLUE, 0.9), "diverged or failed": (INK, 0.9), "winner": (ORANGE, 2)}


def balance(counts: BalanceSummary) -> Figure:
    classes = list(counts["before"])
    figure = Figure((9.6, 1 + 0.42 * len(classes)))
    plots = figure.subplots(1, 2, sharey=True)
    panels = {
        "Images": (counts["before"], counts["after"]),
        "People": (counts["people_before"], counts["people_after"]),
    }
    for plot, (title, (before, after)) in zip(plots, panels.items(), strict=True):
        for when, found, shift, colour in ("before", before, -0.2, GREY), ("after", after, 0.2, BLUE):
            values = list(found.values())
            bars = plot.barh(np.arange(len(classes)) + shift, values, 0.38, color=colour, label=when)
            plot.bar_label(bars, [f"{value:,}" for value in values], padding=3)
        plot.set(title=title, xticks=[], xmargin=0.12)
        plot.spines["bottom"].set_visible(False)
    plots[0].set_yticks(range(len(classes)), map(short, classes))
    plots[0].invert_yaxis()
    figure.legend(*plots[0].get_legend_handles_labels(), loc="outside right upper")
    return figure


def learning_curves(results: Results) -> Figure | None:
    """A line for each cell that trained by gradient, which ends in a dot."""
    winners = {cell.key for cell in results.cells_of(results.winner)}
    groups: dict[str, list[Cell]] = {kind: [] for kind in _CURVES}
    for cell in results.cells:
        if any("train.loss" in epoch.metrics for epoch in cell.record.history):
            kind = "winner" if cell.key in winners else cell.status if cell.status in _CURVES else "diverged or failed"
            groups[kind].append(cell)
    if not (groups := {kind: cells for kind, cells in groups.items() if cells}):
        return None
    titles = {"train.loss": "Training loss", "val.loss": "Validation loss"}
    titles.setdefault(f"val.{results.metric}", f"Validation {metric_name(results.metric)}")
    figure = Figure((9.6, 3.1))
    for plot, (metric, title) in zip(figure.subplots(1, len(titles)), titles.items(), strict=True):
        lines = {kind: [_curve(cell, metric) for cell in cells] for kind, cells in groups.items()}
        for order, (kind, found) in enumerate(lines.items()):
            colour, width = _CURVES[kind]
            look: dict[str, Any] = {"color": colour, "zorder": order, "alpha": min(1, 3 / len(found) ** 0.5)}
            plot.add_collection(LineCollection(found, lw=width, rasterized=len(found) > 99, **look))
            plot.scatter(*np.array([line[-1] for line in found]).T, s=9, **look)
        values = np.concatenate([line[:, 1] for found in lines.values() for line in found])
        # One cell on its way to diverging would flatten all the others.
        if metric.endswith("loss") and values.max() > (top := values.min() + 4 * np.log(len(results.classes))):
            plot.set_ylim(0, top)
        plot.set(title=title, xlabel="epoch")
        plot.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    handles = [Line2D([], [], color=_CURVES[kind][0], lw=2, label=kind) for kind in reversed(groups)]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    return figure


def effects(results: Results) -> Figure | None:
    """Each value against its axis's best, for the largest differences."""
    rows = [
        (f"{short(each['axis'])}: {short(str(row['value']))} against {short(str(each['best']))}", row)
        for each in (results.effects or {}).get("main", [])
        for row in each["differences"]
        if row["estimate"] is not None
    ]
    if not rows:
        return None
    least = sorted(abs(row["estimate"]) for _, row in rows)[-MOST_DIFFERENCES:][0]
    rows = [(name, row) for name, row in rows if abs(row["estimate"]) >= least][:MOST_DIFFERENCES]
    scale, unit = (1, "") if results.metric == "loss" else (100, ", in points")
    figure = Figure((9.6, 0.8 + 0.27 * len(rows)))
    plot = figure.subplots()
    plot.axvline(0, color=PALE, zorder=0)
    colours = [ORANGE if row["measurable"] else GREY for _, row in rows]
    ends = scale * np.array([row["interval"] or [np.nan] * 2 for _, row in rows])
    plot.hlines(range(len(rows)), ends[:, 0], ends[:, 1], colours, lw=2)
    plot.scatter([scale * row["estimate"] for _, row in rows], range(len(rows)), color=colours, zorder=3)
    if unit:
        plot.set_xlim(*np.clip(plot.get_xlim(), -100, 100))
    plot.set_yticks(range(len(rows)), [name for name, _ in rows])
    plot.set(xlabel=f"difference in validation {metric_name(results.metric)}{unit}", ylim=(len(rows) - 0.5, -0.5))
    return figure


def _curve(cell: Cell, metric: str) -> np.ndarray:
    """(epochs, 2), without the fitting of a head."""
    epochs = enumerate(cell.record.history, 1)
    return np.array([(n, epoch.metrics[metric]) for n, epoch in epochs if "train.loss" in epoch.metrics], dtype=float)
