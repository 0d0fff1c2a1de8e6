"""A cohort: one row for each slice file or volume, and how the rows were found."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["path", "file", "label", "subject", "scan", "shipped", "digest", "plane", "order", "gain", "level", "sketch"]
DERIVED = "px-"
"""How the id of a subject found from pixels begins."""


class LeftOut(BaseModel):
    path: str
    reason: str
    """A kind, then perhaps a colon and details."""

    @property
    def kind(self) -> str:
        return self.reason.partition(":")[0]


class CohortSummary(BaseModel):
    """`reports/cohort.json`."""

    classes: list[str] = []
    ordered: bool = False
    """Whether `classes` are stages, in their order."""
    subjects_from: Literal["table", "names", "pixels"] = "names"
    subject_level: bool = True
    """False when the evidence for who is who is weak. The last note then says why."""
    link_threshold: float | None = None
    duplicates: list[list[str]] = []
    left_out: list[LeftOut] = []
    sequence: str | None = None
    notes: list[str] = []


def people_by(column: str, rows: "pd.DataFrame") -> str:
    """Such as: 98 in 'AD', 98 in 'CN'."""
    return ", ".join(f"{count:,} in {name!r}" for name, count in rows.groupby(column)["subject"].nunique().items())


@dataclass(frozen=True)
class Cohort:
    manifest: "pd.DataFrame"
    """Sorted by path: `COLUMNS`, then the label table's other columns. All are text, but `file` holds paths."""
    summary: CohortSummary
