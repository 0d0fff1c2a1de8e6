"""Progress bars on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def progress(items: Any, description: str, total: float | None = None, unit: str = "") -> tqdm:
    """A bar with the time left. It appears only for slow work, and updates rarely when written to a log."""
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(items, description, total, unit=f" {unit}", delay=2, mininterval=interval, smoothing=0)
