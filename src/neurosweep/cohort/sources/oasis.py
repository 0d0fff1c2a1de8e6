"""OASIS-1 and 2 number a subject's visits (`OAS1_0001_MR1`); OASIS-3 and 4 count days (`OAS30001_MR_d0129`)."""

import re
from dataclasses import replace
from typing import Any

from neurosweep.cohort.labels.tables import Row, Table
from neurosweep.imaging.sequences import words

_SUBJECT = re.compile(r"(?<![a-z0-9])(OAS[12]_\d{4}|OAS[34]\d{4})(?!\d)", re.IGNORECASE)
_VISIT = re.compile(r"OAS[12]_\d{4}_(MR\d+)|OAS[34]\d{4}(?:_[a-z0-9]+_|[_/]sess?-)(d\d+)", re.IGNORECASE)
# The motion-corrected average in atlas space, which OASIS-1 is known by.
_AVERAGE = words(r"t88_gfc")
_SESSIONS = ("oasis_session_label", "adrc_adrcclinicaldata_id")


def recognise(path: str) -> dict[str, Any]:
    """The fields of an `Item` that a path gives, or none if it is not this source's."""
    if not (subject := _SUBJECT.search(path)):
        return {}
    found: dict[str, Any] = {"dataset": "OASIS", "subject": subject[1].upper()}
    if visit := _VISIT.search(path):
        found["visit"] = (visit[1] or visit[2]).upper()
        found |= {"day": int(visit[2][1:])} if visit[2] else {}
    return found | ({"rank": -1} if _AVERAGE.search(path) else {})


def standardise(table: Table) -> Table:
    """OASIS-3's clinical visits are not on the days of its scans, so each scan takes the nearest."""
    if not table.rows or ("day" not in table.roles and not set(_SESSIONS) & set(table.columns)):
        # Its lists of MR sessions call a session's id `label`.
        named = table.rows and _SUBJECT.search(table.get(table.rows[0], "label"))
        return replace(table, roles={role: c for role, c in table.roles.items() if role != "label"}) if named else table

    def day(row: Row) -> str:
        return str(recognise(" ".join(row.cells.get(column, "") for column in _SESSIONS)).get("day", ""))

    if (column := table.roles.get("subject", "")) in _SESSIONS:
        table = table.with_column("subject", "subject", lambda row: row.cells[column].partition("_")[0])
    if "day" not in table.roles:
        table = table.with_column("day", "days_to_visit", day)
    return replace(table, clinical=True)
