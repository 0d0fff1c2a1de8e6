"""NACC: subjects such as `NACC012345`, with a table of clinical visits (UDS) and one of MRI sessions."""

import re
from dataclasses import replace
from typing import Any

from neurosweep.cohort.labels.tables import Row, Table

_SUBJECT = re.compile(r"(?<![a-z0-9])NACC\d{6}(?!\d)", re.IGNORECASE)
_STATES = {"1": "CN", "2": "Impaired-not-MCI", "3": "MCI", "4": "Dementia"}
_VISIT, _SCAN = ("visityr", "visitmo", "visitday"), ("mriyr", "mrimo", "mridy")
COLUMNS = {"naccudsd", "naccmrfi", *_VISIT, *_SCAN}
"""Those of its thousand columns that are read, beside the ones that play a role."""


def recognise(path: str) -> dict[str, Any]:
    """The fields of an `Item` that a path gives, or none if it is not this source's."""
    match = _SUBJECT.search(path)
    return {"dataset": "NACC", "subject": match[0].upper()} if match else {}


def standardise(table: Table) -> Table:
    columns = set(table.columns)
    if "naccid" not in columns:
        return table
    if "sex" in columns:
        table = table.recoded("sex", {"1": "M", "2": "F", "8": "", "9": ""})
    if "naccudsd" in columns:
        table = table.with_column("label", "naccudsd", lambda row: row.cells["naccudsd"])
        table = table.recoded("naccudsd", _STATES | {"8": "", "-4": ""})
    if parts := next((parts for parts in (_SCAN, _VISIT) if columns >= set(parts)), None):
        table = table.with_column("date", "date", lambda row: _date(row, parts))
    if "naccmrfi" in columns:
        # The session's zip, whose name its folder takes.
        return table.with_column("scan", "scan", lambda row: row.cells["naccmrfi"].removesuffix(".zip"))
    return replace(table, clinical=True)


def _date(row: Row, columns: tuple[str, ...]) -> str:
    year, month, day = (row.cells[column] for column in columns)
    return f"{year}-{month}-{day}" if year.isdecimal() and year != "8888" else ""
