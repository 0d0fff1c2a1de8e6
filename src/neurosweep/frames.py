"""The CSV files that neurosweep writes, in which users' text stays text when a spreadsheet opens them."""

import csv
from pathlib import Path

import pandas as pd

from neurosweep.files import atomic

_FORMULA = r"^('*[=+\-@\t\r])"


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = frame.replace(_FORMULA, r"'\1", regex=True)
    safe.columns = frame.columns.astype(str).str.replace(_FORMULA, r"'\1", regex=True)
    with atomic(path) as scratch:
        # The csv module does not quote a bare carriage return, which readers take for the end of a row.
        has_return = any("\r" in str(cell) for cell in [*safe.columns, *safe.to_numpy().flat])
        safe.to_csv(scratch, index=False, lineterminator="\n", quoting=csv.QUOTE_ALL if has_return else None)


def read_csv(path: Path, **types: type) -> pd.DataFrame:
    """The inverse of `write_csv`. Columns are text unless `types` names them."""
    escaped = "^'" + _FORMULA.removeprefix("^")
    frame = pd.read_csv(path, dtype=str, keep_default_na=False).replace(escaped, r"\1", regex=True)
    frame.columns = frame.columns.str.replace(escaped, r"\1", regex=True)
    return frame.astype(types)
