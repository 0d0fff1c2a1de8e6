"""Messages and progress bars, on standard error."""

import logging
import sys
from collections.abc import Callable
from typing import Any

from tqdm import tqdm

log = logging.getLogger("neurosweep")
_LAYOUT = "{desc}: {percentage:3.0f}% |{bar:20}| {n_fmt}/{total_fmt} {unit}, {elapsed} so far, {remaining} left"


class _Lines(tqdm):
    """For a log, in which a carriage return would put all updates on one line."""

    @staticmethod
    def status_printer(file: Any) -> Callable[[str], None]:
        return lambda line: print(line, file=file, flush=True) if line else None


def progress(items: Any, description: str, total: float | None = None, unit: str = "") -> tqdm:
    """A bar with the time left. It appears only for slow work, and updates rarely when written to a log."""
    shown: dict[str, Any] = {"unit": unit, "delay": 2, "miniters": 0, "smoothing": 0, "bar_format": _LAYOUT}
    if sys.stderr.isatty():
        return tqdm(items, description, total, mininterval=0.2, **shown)
    return _Lines(items, description, total, leave=False, mininterval=20, maxinterval=20, **shown)
