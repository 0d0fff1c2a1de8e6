"""A cohort: one row for each slice file or volume, and how the rows were found."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

COLUMNS = ["path", "file", "label", "subject", "scan", "shipped", "digest"]
DERIVED = "px-"
"""How the id of a subject found from pixels begins."""


@dataclass(frozen=True)
class Cohort:
    manifest: pd.DataFrame
    """Text, sorted by path: `COLUMNS`, then the label table's other columns."""
    summary: dict[str, Any]
