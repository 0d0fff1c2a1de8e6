"""Giving each item its label, from class folders or from its row of a table."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from neurosweep.cohort import names, tables
from neurosweep.cohort.items import Item
from neurosweep.cohort.manifest import COLUMNS, DERIVED
from neurosweep.cohort.matching import match, row_for
from neurosweep.cohort.tables import Row, Table
from neurosweep.errors import UserError, closest
from neurosweep.imaging.sequences import sequence_of

STAGES = {0: "NonDemented", 0.5: "VeryMildDemented", 1: "MildDemented", 2: "ModerateDemented", 3: "SevereDemented"}
_RESERVED = {*COLUMNS, "split", "fold", "item", "flag"}
_SEXES = {"f": "F", "female": "F", "m": "M", "male": "M"}


def label_from_folders(items: list[Item], known: Collection[str]) -> None:
    paths = [item.path + "/" * (item.is_volume and item.file.is_dir()) for item in items]
    for item, path, (label, below) in zip(items, paths, names.class_folders(paths, known), strict=True):
        item.label = label
        item.shipped = next(filter(None, map(names.split_of, path.split("/")[:-1])), "")
        if not item.subject and (guess := names.guess_subject(below)):
            item.subject, item.subject_from = guess, "guess"


def open_table(path: Path, label_column: str | None, beside: Collection[Path] = ()) -> Table:
    """A table; a BIDS participants table is joined with the per-subject session tables among `beside`."""
    table = tables.read_table(path)
    if path.name.lower() == "participants.tsv":
        sessions = {file.name.removesuffix("_sessions.tsv"): file for file in beside}
        rows = []
        for row in table.rows:
            file = sessions.get(table.get(row, "subject"))
            visits = tables.read_table(file, keys=("visit",)).rows if file else [row]
            rows += [Row(visit.where, row.cells | {k: v for k, v in visit.cells.items() if v}) for visit in visits]
        table = replace(table, rows=rows)
        table = replace(table, roles=tables.roles_of(table.columns))
    if label_column:
        if (column := tables.column_name(label_column)) not in table.columns:
            raise UserError(f"{table.name} has no column {label_column!r}. {closest(column, table.columns)}")
        table = replace(table, roles=table.roles | {"label": column})
    return table


def find_table(items: list[Item], files: list[Path], label_column: str | None, notes: list[str]) -> Table | None:
    """The table that came with the data. Class folders give way only to a table with a row for every item."""
    in_folders = len({item.label for item in items} - {""}) > 1
    best, most = None, (False, 0)
    for file in files:
        if file.suffix.lower() == ".txt" or file.name.endswith(("_sessions.tsv", "_scans.tsv")):
            continue
        try:
            table = open_table(file, label_column, files)
            pairs = [(item, rows[0]) for item, rows in zip(items, match(items, table)[1], strict=True) if rows]
        except UserError as error:
            notes.append(f"A table in the data was passed over. {error}")
            continue
        matched = len(pairs)
        agrees = all(names.fold(table.get(row, "label")) in ("", names.fold(item.label)) for item, row in pairs)
        if in_folders and (matched < len(items) or not (agrees or "subject" in table.roles)):
            notes.append(f"{file.name} was passed over for the class folders. To use it, give it as the labels.")
        elif matched and ("label" in table.roles, matched) > most:
            best, most = table, ("label" in table.roles, matched)
    if best:
        notes.append(f"{best.name}, found in the data, is taken as the label table.")
    return best


def label_from_table(items: list[Item], table: Table, notes: list[str], need_dates: bool) -> None:
    if not table.rows:
        raise UserError(f"{table.name} has no rows below its header.")
    key, matches = match(items, table)
    # A column called just ID may number the pictures. Taken for people, it would spread one head over all splits.
    ids = [
        table.get(rows[0], "subject") for item, rows in zip(items, matches, strict=True) if rows and not item.is_volume
    ]
    numbering = table.roles.get("subject") == "id" and 0 < len(ids) == len(set(ids))
    used = {id(row) for rows in matches for row in rows}
    if unused := [row for row in table.rows if id(row) not in used]:
        value = table.get(unused[0], key)
        free = [item.path for item, rows in zip(items, matches, strict=True) if not rows][:2000]
        message = f"{unused[0].where}: no scan matches {value!r}. {closest(value, free)}".strip()
        if not used:
            raise UserError(f"{message} No other row matches either; paths start from the data folder.")
        notes.append(f"{len(unused)} of the table's {len(table.rows)} rows match no scan. The first: {message}")
    dated = any(len(rows) > 1 if item.date else need_dates for item, rows in zip(items, matches, strict=True))
    days = tables.dates(table) if dated else {}
    spelling: dict[str, str] = {}
    for item, rows in zip(items, matches, strict=True):
        if "label" in table.roles:
            item.label = ""
        if row := row_for(item, rows, table, key, days):
            _apply(item, row, table, key, numbering)
            item.date = item.date or days.get(table.get(row, "date"), "")
            item.subject = spelling.setdefault(item.subject.casefold(), item.subject)


def label_of(table: Table, row: Row) -> str:
    text = table.get(row, "label")
    if text.startswith("#") and text.endswith(("!", "?")):
        raise UserError(f"{row.where}: the label {text!r} is a spreadsheet error. Correct it, or leave the cell empty.")
    score = tables.number(text)
    if not text or table.roles["label"].replace("_", "") not in ("cdr", "cdrglobal", "cdglobal", "cdrtot"):
        return text if score is None else f"{score:g}"
    if score in (-1, -4):  # ADNI's codes for a missing value
        return ""
    if score is None or score not in STAGES:
        raise UserError(f"{row.where}: {text!r} is not a CDR. Write 0, 0.5, 1, 2 or 3, or leave the cell empty.")
    return STAGES[score]


def _apply(item: Item, row: Row, table: Table, key: str, numbering: bool) -> None:
    item.label = label_of(table, row) or item.label
    if not numbering and (subject := table.get(row, "subject")):
        known = names.parse_name(subject)  # OASIS-1's ID names a visit
        item.subject = known["subject"] if known.get("visit") else subject
        # An audit's manifest, given back as a table, is no better evidence than the pixels that it came from.
        item.subject_from = "" if subject.startswith(DERIVED) else "table"
    if key != "subject":
        item.visit = item.visit or table.get(row, "visit") or table.get(row, "date") or table.get(row, "scan")
    item.shipped = names.split_of(table.get(row, "split")) or item.shipped
    item.description = item.description or row.cells.get("description", "")
    item.sequence = item.sequence or sequence_of(item.description)
    renamed = {column: role for role, column in table.roles.items()}
    for column, value in row.cells.items():
        role = renamed.get(column, "")
        if role in ("age", "sex", "site"):
            age = tables.number(value) if role == "age" else None
            item.columns[role] = f"{age:g}" if age is not None else _SEXES.get(value.lower(), value)
        elif role not in (*tables.KEYS, "label", "split"):
            item.columns[f"table_{column}" if column in _RESERVED else column] = value
