"""The look that all figures share, and saving them."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from neurosweep.files import atomic

INK, GREY, PALE, BLUE, ORANGE = "#1d2733", "#8b95a1", "#dde2e8", "#1f63ad", "#c8571b"
CLASS_COLOURS = [BLUE, ORANGE, "#1b8a6b", "#9455a8", "#b8901a", "#c23d6b", "#4aa8d8", INK]
_STYLE: dict[Any, Any] = {
    # Otherwise a name with two dollar signs is parsed as a formula.
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "svg.fonttype": "none",
    "svg.hashsalt": "neurosweep",
} | dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], INK)


@contextmanager
def styled() -> Iterator[None]:
    """Our style, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # On the page the browser sets the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def save(figure: Figure, path: Path) -> bytes:
    """Write the PNG, and return the same figure as SVG."""
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=130, pil_kwargs={"compress_level": 3})
    figure.set_layout_engine(None)
    figure.savefig(svg := io.BytesIO(), format="svg", dpi=130, metadata=dict.fromkeys(["Date", "Creator", "Type"]))
    return svg.getvalue()
