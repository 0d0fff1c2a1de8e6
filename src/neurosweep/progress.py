"""Progress bars on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def progress(items: Any, description: str, total: float | None = None, unit: str = "") -> tqdm:
    """A bar with the time left. It appears only for slow work, and updates rarely when written to a log."""
    interval = 0.2 if sys.stderr.isatty() else 10
    layout = "{desc}: {percentage:3.0f}% |{bar:20}| {n_fmt}/{total_fmt} {unit}, {elapsed} so far, {remaining} left"
    return tqdm(items, description, total, unit=unit, delay=2, mininterval=interval, smoothing=0, bar_format=layout)
