"""AIBL: `<RID>/<description>/<date_time>/`. Its tables use ADNI's codes, but its diagnoses have no dates."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from neurosweep.cohort.labels.tables import Row, Table, read_table
from neurosweep.cohort.sources.adni import archive_fields

_SUBJECT = re.compile(
    r"(?:^|/)(\d+)(?=/[^/]+/\d{4}-\d\d-\d\d_\d\d_)|(?<![a-z0-9])AIBL_(\d+)(?=_(?:MR|PT)_)|sub-AIBL(\d+)", re.IGNORECASE
)
_DATED = re.compile(r"aibl_(mri3?meta|cdr|mmse|neurobat)", re.IGNORECASE)


def recognise(path: str) -> dict[str, Any]:
    """The fields of an `Item` that a path gives, or none if it is not this source's."""
    if not (match := _SUBJECT.search(path)):
        return {}
    roster = match[1] or match[2] or match[3]
    return {"dataset": "AIBL", "subject": roster, "roster": roster} | archive_fields(path[match.end() :])


def standardise(table: Table, beside: Collection[Path]) -> Table:
    """Date each visit by the tables that came with the data: the MRI's own if it is there."""
    if not {"rid", "viscode", "siteid"} <= set(table.columns) or "phase" in table.columns:
        return table

    def visit(row: Row) -> tuple[str, str]:
        return row.cells.get("rid", ""), row.cells.get("viscode", "")

    files = sorted((file for file in beside if _DATED.match(file.name)), key=lambda file: "mri" in file.name.lower())
    if files and "date" not in table.roles:
        rows = [row for file in files for row in read_table(file).rows]
        days = {visit(row): day for row in rows if (day := row.cells.get("examdate", "")) not in ("", "-4")}
        table = table.with_column("date", "examdate", lambda row: days.get(visit(row), ""))
    return replace(table, month_first=True)
