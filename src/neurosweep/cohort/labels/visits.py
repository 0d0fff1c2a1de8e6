"""Choosing, among a person's rows of a table, the one for a scan's visit."""

import datetime
import re

from neurosweep.cohort.item import Item, folded
from neurosweep.cohort.labels.matching import unpadded
from neurosweep.cohort.labels.tables import Row, Table, iso_date, number
from neurosweep.cohort.sources.known import recognise
from neurosweep.errors import UserError


def row_for(item: Item, rows: list[Row], table: Table) -> Row | None:
    """The row of the item's visit or date. Rows that cannot be told apart must agree."""
    if len(rows) > 1:
        same = _of_visit(item, rows, table)
        rows = same or [row for row in rows if item.date and table.date(row) == item.date] or rows
    for other in rows[1:]:
        for role, read in ("label", table.label), ("subject", lambda row: _person(table.subject(row))):
            if folded(first := read(rows[0])) != folded(second := read(other)):
                raise UserError(
                    f"{other.where}: {item.path} has the {role} {second!r} here and {first!r} in {rows[0].where}. "
                    "Give each scan one row, by its path, or give dated diagnoses as data.diagnoses."
                )
    return rows[0] if rows else None


def is_timed(item: Item, table: Table) -> bool:
    """Whether the table and the item both say when."""
    return _scan_day(item, table) is not None or bool(_visit_codes(item) and "visit" in table.roles)


def nearest_row(item: Item, rows: list[Row], table: Table, most_days: int) -> Row | None:
    """The diagnosis made nearest to the scan. Without one the item is left out, since an older one may not hold."""
    rows = [row for row in rows if table.label(row)]
    if (scanned := _scan_day(item, table)) is None:
        rows, missing = _of_visit(item, rows, table), "the scan has no date or visit to match a diagnosis with"
    else:
        gaps = {row: (abs(day - scanned), day) for row in rows if (day := _row_day(row, table)) is not None}
        rows = [row for row, gap in gaps.items() if gap == min(gaps.values()) and gap[0] <= most_days]
        missing = f"no diagnosis within {most_days} days of the scan"
    if not rows:
        item.left_out = f"no label: {missing}"
        return None
    if other := next((row for row in rows if folded(table.label(row)) != folded(table.label(rows[0]))), None):
        raise UserError(f"{other.where}: this subject has another diagnosis then in {rows[0].where}. Keep one.")
    return rows[0]


def _person(cell: str) -> str:
    return recognise(cell).get("subject", cell)


def _scan_day(item: Item, table: Table) -> float | None:
    if "day" in table.roles:
        return item.day
    return _ordinal(iso_date(item.date)) if "date" in table.roles else None


def _row_day(row: Row, table: Table) -> float | None:
    return number(table.get(row, "day")) if "day" in table.roles else _ordinal(table.date(row))


def _ordinal(date: str) -> int | None:
    return datetime.date.fromisoformat(date).toordinal() if date else None


def _of_visit(item: Item, rows: list[Row], table: Table) -> list[Row]:
    return [row for row in rows if _code(table.get(row, "visit")) in _visit_codes(item)]


def _visit_codes(item: Item) -> set[str]:
    """The visit's name in the path and in the label table, where it is one that a table of diagnoses could use."""
    named = [item.columns.get(name, "") for name in ("visit", "viscode")]
    return {_code(name) for name in [*named, item.visit * (item.visit != item.date)]} - {""}


def _code(visit: str) -> str:
    """One form for ses-M018, m18 and `18 Mo`, for ses-M000, bl and Baseline, and for ses-2, MR2 and 2."""
    code = unpadded(re.sub(r"^(ses-|mr)", "", visit.casefold()))
    return re.sub(r"^(\d+) mo.*", r"m\1", re.sub(r"^(bl|base|baseline)$", "m0", code))
