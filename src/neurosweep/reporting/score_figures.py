"""The winner on the test set: confusion matrix, ROC and reliability."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neurosweep.evaluation import curves
from neurosweep.evaluation.predictions import Predictions
from neurosweep.evaluation.summary import Summary
from neurosweep.reporting.canvas import BLUE, CLASS_COLOURS, INK, PALE
from neurosweep.reporting.wording import number, short

_SIZE = (3.5, 3.5)


def confusion(summary: Summary) -> Figure | None:
    """Counts, shaded by their share of the row. A class without test rows has a column only."""
    if not summary["confusion"]:
        return None
    counts, names = np.array(summary["confusion"]), np.array([short(name, 18) for name in summary["classes"]])
    tested = counts.any(axis=1)
    shares = counts[tested] / counts[tested].sum(axis=1, keepdims=True)
    figure = Figure(_SIZE)
    plot = figure.subplots()
    plot.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
    for (y, x), count in np.ndenumerate(counts[tested]):
        colour = "white" if shares[y, x] > 0.55 else INK
        plot.text(x + 0.5, y + 0.5, f"{count:,}", color=colour, ha="center", va="center", in_layout=False)
    turned: dict[str, Any] = {"rotation": 40, "ha": "right"} if len(names) * max(map(len, names)) > 24 else {}
    plot.set_xticks(np.arange(len(names)) + 0.5, names, **turned)
    plot.set_yticks(np.arange(tested.sum()) + 0.5, names[tested])
    plot.set(title="Confusion", xlabel="predicted", ylabel="label", ylim=(tested.sum(), 0))
    plot.tick_params(length=0)
    plot.spines[:].set_visible(False)
    return figure


def roc(scans: Predictions, summary: Summary) -> Figure | None:
    if not (found := curves.roc(scans, summary["classes"])):
        return None
    figure, plot = _unit_square("ROC", "false positive rate", "true positive rate")
    lines = [
        plot.plot(curve["false_positive_rate"], curve["true_positive_rate"], color=colour)[0]
        for curve, colour in zip(found.values(), itertools.cycle(CLASS_COLOURS))
    ]
    names = [f"{short(name, 18)} {number(summary['per_class'][name]['auc'], '.2f')}" for name in found]
    plot.legend(lines, names, loc="lower right", fontsize=8, handlelength=1, frameon=True, edgecolor="none")
    return figure


def reliability(scans: Predictions) -> Figure:
    bins = curves.reliability(scans)
    figure, plot = _unit_square("Reliability", "confidence", "share that is right")
    plot.scatter(bins["confidence"], bins["accuracy"], 15 + 300 * np.array(bins["rows"]) / len(scans), BLUE, zorder=3)
    for confidence, accuracy, rows in zip(bins["confidence"], bins["accuracy"], bins["rows"], strict=True):
        offset = (0, -17 if accuracy > 0.5 else 11)
        plot.annotate(f"{rows:,}", (confidence, accuracy), offset, textcoords="offset points", ha="center", size=8)
    return figure


def _unit_square(title: str, across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure(_SIZE)
    plot = figure.subplots()
    plot.plot([0, 1], [0, 1], color=PALE, zorder=0)
    plot.set(title=title, xlabel=across, ylabel=up, xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    return figure, plot
