"""ADNI: `007_S_0410/<description>/<date_time>/I<image>/`, where 007 is the site and 410 the roster id (RID).

The codes are those of the data dictionary of its Diagnostic Summary table. AIBL's tables follow ADNI 1's.
"""

import re
from dataclasses import replace
from typing import Any

from neurosweep.cohort.labels.tables import Row, Table, label_text, number
from neurosweep.errors import UserError
from neurosweep.imaging.sequences import words

_SUBJECT = re.compile(r"(?<![a-z0-9])(?:(\d{3})_S_|sub-ADNI(\d{3})S)(\d{4,5})(?!\d)", re.IGNORECASE)
_IMAGE = words(r"I(\d+)")
_DATE = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)")
# Its preprocessed T1s. Elsewhere MPR means a reformatted copy of any sequence.
_PREPROCESSED = re.compile(r"(/|_MR_)(MPR|MT1)(?![a-z0-9])", re.IGNORECASE)

_DIAGNOSES = {"1": "CN", "2": "MCI", "3": "AD"}
_CODES = {
    "dxcurren": _DIAGNOSES,  # ADNI 1
    # ADNI GO and 2: stable, converted or reverted. The state that was reached counts.
    "dxchange": dict(zip("123456789", ["CN", "MCI", "AD", "MCI", "AD", "AD", "CN", "MCI", "CN"], strict=True)),
    "diagnosis": _DIAGNOSES,  # ADNI 3 and 4
}
_WORDS = {"NL": "CN", "Dementia": "AD"}
_MISSING = ("-1", "-4")


def recognise(path: str) -> dict[str, Any]:
    """The fields of an `Item` that a path gives, or none if it is not this source's."""
    if not (match := _SUBJECT.search(path)):
        return {}
    site, roster = match[1] or match[2], match[3]
    found = {"dataset": "ADNI", "subject": f"{site}_S_{roster}", "roster": roster}
    return found | archive_fields(path[match.end() :])


def archive_fields(below_subject: str) -> dict[str, Any]:
    """What the LONI archive, which also hosts AIBL, writes after the subject."""
    found = {}
    if images := _IMAGE.findall(below_subject):
        found["image_id"] = images[-1]
    if date := _DATE.search(below_subject):
        found["date"] = found["visit"] = date[0]
    if re.search(r"\d_PT_", below_subject) or below_subject.startswith("_PT_"):
        found["sequence"] = "PET"
    elif _PREPROCESSED.search(below_subject):
        found["sequence"] = "T1"
    return found


def standardise(table: Table) -> Table:
    """One column of diagnoses and one of dates, whichever phase of the study a row is from."""
    columns = set(table.columns)
    if not columns & {"rid", "ptid"}:
        return table
    table = table.without_key("id")  # It numbers the records.
    if "ptgender" in columns:
        table = table.recoded("ptgender", {"1": "M", "2": "F", "-4": ""})
    dates = [column for column in ("examdate", "visdate", table.roles.get("date")) if column in columns]
    if not (dates or columns & {"phase", "viscode", "dxcurren", "dxchange"}):
        return table
    if dates:
        table = table.with_column(
            "date",
            dates[0],
            lambda row: next((day for c in dates if (day := row.cells[c]) and day not in _MISSING), ""),
        )
    codes = {name: _CODES.get(name, _DIAGNOSES) for name in (*_CODES, "dx") if name in columns}
    # A 0 is in none of the codes, so such a column is the user's own.
    codes = {name: each for name, each in codes.items() if all(number(row.cells[name]) != 0 for row in table.rows)}
    if codes:
        table = table.with_column("label", "diagnosis", lambda row: _diagnosis(row, codes))
    return replace(table.without_key("imageuid"), clinical=True) if "label" in table.roles else table


def _diagnosis(row: Row, codes: dict[str, dict[str, str]]) -> str:
    found = {}
    for column, meanings in codes.items():
        text = label_text(row.cells[column]).rpartition(" to ")[2]
        if diagnosis := _WORDS.get(text, text) if number(text) is None else meanings.get(text, ""):
            found[diagnosis] = column
    if len(found) > 1:
        readings = " and ".join(f"{column.upper()} says {diagnosis}" for diagnosis, column in found.items())
        raise UserError(f"{row.where}: {readings}. Correct the row.")
    return next(iter(found), "")
