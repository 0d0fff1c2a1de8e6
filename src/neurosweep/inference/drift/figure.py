"""A picture of a drift test: each signal's scans, in the reference and in the window."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from neurosweep.files import atomic
from neurosweep.inference.drift.comparison import Comparison
from neurosweep.inference.drift.reference import SLICES, Table

_COLUMNS = 4
_GREY, _BLUE, _RED = "#8a8f98", "#1f6fb2", "#c2410c"


def draw(reference: Table, window: Table, comparison: Comparison, path: Path) -> None:
    moved = {signal.name: signal.direction for signal in comparison.signals}
    names = [*moved, *(name for name in reference if name not in {*moved, SLICES})]
    rows = -(-len(names) // _COLUMNS)
    figure = Figure(figsize=(11, 0.6 + 1.05 * rows), layout="constrained")
    figure.suptitle(f"{comparison.sentences[0]} Each dot is a scan.", x=0.01, ha="left")
    jitter = np.random.default_rng(0).uniform
    for place, name in enumerate(names):
        axes, colour = figure.add_subplot(rows, _COLUMNS, place + 1), _RED if name in moved else _BLUE
        for height, values, shade in (1, reference[name], _GREY), (0, window.get(name, np.empty(0)), colour):
            axes.scatter(values, height + jitter(-0.25, 0.25, len(values)), 8, shade, alpha=0.7, linewidths=0)
        title = f"{name}: {moved[name]}" if name in moved else name
        axes.set_title(title, loc="left", fontsize=9, color=_RED if name in moved else "black", parse_math=False)
        axes.set_yticks([0, 1], ["new", "reference"] if place % _COLUMNS == 0 else ["", ""])
        axes.set_ylim(-0.5, 1.5)
        axes.locator_params(axis="x", nbins=4)
        axes.tick_params(labelsize=8, left=False)
        axes.spines[["left", "top", "right"]].set_visible(False)
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=110)
