"""Giving each item the label, subject and other facts in its row of a table."""

from neurosweep.cohort.item import Item
from neurosweep.cohort.labels import tables
from neurosweep.cohort.labels.matching import Match, match, unpadded
from neurosweep.cohort.labels.tables import Row, Table
from neurosweep.cohort.labels.visits import is_timed, nearest_row, row_for
from neurosweep.cohort.manifest import COLUMNS, DERIVED
from neurosweep.cohort.sources import names
from neurosweep.cohort.sources.known import recognise
from neurosweep.errors import UserError, closest
from neurosweep.imaging.sequences import sequence_of

_RESERVED = {*COLUMNS, "split", "fold", "item", "flag"}
_SEXES = {"f": "F", "female": "F", "m": "M", "male": "M"}


def label_from_table(items: list[Item], table: Table, notes: list[str], most_days: int, need_dates: bool) -> None:
    found = _matched(items, table, notes)
    # A column called just ID may number the pictures. Taken for people, it would spread one head over all splits.
    ids = [table.subject(rows[0]) for item, rows in zip(items, found.rows, strict=True) if rows and not item.is_volume]
    numbering = table.roles.get("subject") == "id" and 0 < len(ids) == len(set(ids))
    spelling: dict[str, str] = {}
    for item, rows in zip(items, found.rows, strict=True):
        if "label" in table.roles:
            item.label = ""
        if rows and table.clinical and found.role == "subject" and "label" in table.roles and is_timed(item, table):
            row = nearest_row(item, rows, table, most_days)
        else:
            row = row_for(item, rows, table)
        if not row:
            continue
        item.label = table.label(row) or item.label
        _refuse_other_person(item, row, table)
        if not numbering:
            _take_subject(item, row, table)
            item.subject = spelling.setdefault(item.subject.casefold(), item.subject)
        if found.role != "subject":
            item.visit = item.visit or table.get(row, "visit") or table.get(row, "date") or table.get(row, "scan")
        if need_dates and not item.date and not table.clinical:
            item.date = table.date(row)
        _take_columns(item, row, table)


def label_by_date(items: list[Item], table: Table, most_days: int) -> None:
    """Label each item from a table of diagnoses by subject and time."""
    timed = table.roles.keys() & {"date", "day", *["visit"] * table.clinical}
    for role in ("subject", *["date"] * (not timed), "label"):
        if role not in table.roles:
            headings = ", ".join(tables.ROLES[role].split())
            raise UserError(f"{table.name} has no {role} column. Name it one of: {headings}.")
    for item, rows in zip(items, _matched(items, table, []).rows, strict=True):
        if row := nearest_row(item, rows, table, most_days):
            _refuse_other_person(item, row, table)
            item.label = table.label(row)
            item.columns = _covariates(row, table) | item.columns


def _matched(items: list[Item], table: Table, notes: list[str]) -> Match:
    if not table.rows:
        raise UserError(f"{table.name} has no rows below its header.")
    found = match(items, table)
    used = {row for rows in found.rows for row in rows}
    if unused := [row for row in table.rows if row not in used]:
        value = unused[0].cells.get(found.column, "")
        free = [item.path for item, rows in zip(items, found.rows, strict=True) if not rows][:2000]
        message = f"{unused[0].where}: no scan matches {value!r}. {closest(value, free)}".strip()
        if not used:
            rosters = any(item.roster for item in items)
            advice = "a column of roster ids must be named RID" if rosters else "paths start from the data folder"
            raise UserError(f"{message} No other row matches either; {advice}.")
        notes.append(f"{len(unused)} of the table's {len(table.rows)} rows match no scan. The first: {message}")
    owners: dict[Row, Item] = {}
    for item, rows in zip(items, found.rows, strict=True):
        if (
            rows
            and found.column == "rid"
            and item.roster
            and (other := owners.setdefault(rows[0], item)).subject != item.subject
        ):
            raise UserError(
                f"{rows[0].where}: this RID fits both {other.subject} and {item.subject}. Add a PTID column."
            )
    return found


def _refuse_other_person(item: Item, row: Row, table: Table) -> None:
    """Where the file's name holds a study's own id, every key column of its row must be that person's."""
    for column in table.keys if item.dataset not in ("", "BIDS") else ():
        cell = row.cells.get(column, "")
        if column == "rid" and item.roster and tables.number(cell) is not None:
            other = tables.number(cell) != int(item.roster)
        else:
            named = recognise(cell)
            other = named.get("dataset") == item.dataset and named["subject"] != item.subject
        if other:
            raise UserError(
                f"{row.where} matches {item.path}, whose name says {item.subject}, but its {column} is {cell!r}. "
                "Correct the table, or choose one column with data.key_column (--key-column)."
            )


def _take_subject(item: Item, row: Row, table: Table) -> None:
    if not (subject := table.subject(row)):
        return
    known = recognise(subject)  # OASIS-1's ID names a visit.
    if known.get("dataset", "BIDS") != "BIDS" or "visit" in known:
        subject = known["subject"]
    if not item.roster or unpadded(subject) != unpadded(item.roster):
        item.subject = subject
    # An audit's manifest, given back as a table, is no better evidence than the pixels that it came from.
    item.subject_from = "" if subject.startswith(DERIVED) else "table"


def _take_columns(item: Item, row: Row, table: Table) -> None:
    item.shipped = names.split_of(table.get(row, "split")) or item.shipped
    item.description = item.description or row.cells.get("description", "")
    if item.description and not item.sequence:
        named = recognise(f"{item.subject}/{item.description}").get("sequence")
        item.sequence = named or sequence_of(item.description)
    if not item.is_volume:
        item.plane = names.plane_of(table.get(row, "plane")) or item.plane
        if (position := tables.number(table.get(row, "position"))) is not None:
            item.position = position
    item.columns |= _covariates(row, table)
    taken = {column for role, column in table.roles.items() if role not in ("visit", "date", "day", "position")}
    if item.plane != table.get(row, "plane").casefold():
        taken.discard(table.roles.get("plane", ""))
    for column, value in row.cells.items():
        if column not in taken:
            item.columns[f"table_{column}" if column in _RESERVED else column] = value


def _covariates(row: Row, table: Table) -> dict[str, str]:
    found = {role: table.get(row, role) for role in ("age", "sex", "site") if role in table.roles}
    if (age := tables.number(found.get("age", ""))) is not None:
        found["age"] = f"{age:g}"
    return found | ({"sex": _SEXES.get(found["sex"].lower(), found["sex"])} if "sex" in found else {})
