"""Giving each item its label, from class folders or from its row of a table."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from neurosweep.cohort import names, tables
from neurosweep.cohort.items import Item
from neurosweep.cohort.manifest import COLUMNS
from neurosweep.cohort.tables import Row, Table
from neurosweep.errors import UserError, closest
from neurosweep.imaging.sequences import sequence_of

STAGES = {0: "NonDemented", 0.5: "VeryMildDemented", 1: "MildDemented", 2: "ModerateDemented", 3: "SevereDemented"}
_EXTENSION = re.compile(r"\.(jpe?g|png|tiff?|bmp|webp|nii|hdr|img|dcm)(\.gz)?$")
_RESERVED = {*COLUMNS, "split", "fold", "item", "flag"}
_SEXES = {"f": "F", "female": "F", "m": "M", "male": "M"}


def label_from_folders(items: list[Item], known: Collection[str]) -> None:
    for item, (label, below) in zip(items, names.class_folders([item.path for item in items], known), strict=True):
        item.label = label
        item.shipped = next(filter(None, map(names.split_of, item.path.split("/")[:-1])), "")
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
        except UserError as error:
            notes.append(f"A table in the data was passed over. {error}")
            continue
        matched = sum(map(bool, _match(items, table)[1]))
        if in_folders and (matched < len(items) or "subject" not in table.roles):
            notes.append(f"{file.name} was passed over for the class folders. To use it, give it as the labels.")
        elif matched and ("label" in table.roles, matched) > most:
            best, most = table, ("label" in table.roles, matched)
    if best:
        notes.append(f"{best.name}, found in the data, is taken as the label table.")
    return best


def label_from_table(items: list[Item], table: Table, notes: list[str], need_dates: bool) -> None:
    key, matches = _match(items, table)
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
        if row := _row_for(item, rows, table, key, days):
            _apply(item, row, table, key)
            item.date = item.date or days.get(table.get(row, "date"), "")
            item.subject = spelling.setdefault(item.subject.casefold(), item.subject)


def label_of(table: Table, row: Row) -> str:
    text = table.get(row, "label")
    if not text or table.roles["label"].replace("_", "") not in ("cdr", "cdrglobal", "cdglobal", "cdrtot"):
        return text
    if (score := tables.number(text)) is None or score not in STAGES:
        raise UserError(f"{row.where}: {text!r} is not a CDR. Write 0, 0.5, 1, 2 or 3, or leave the cell empty.")
    return STAGES[score]


def _plain(text: str) -> str:
    return re.sub(r"^(\./|/)+", "", text.replace("\\", "/").casefold()).rstrip("/")


def _unpadded(text: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", text.removeprefix("sub-"))


def _tails(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _spellings(item: Item, key: str) -> Iterator[str]:
    """What a cell of the key column may hold for an item, most particular first."""
    path = _plain(item.path)
    if key == "path":
        yield from _tails(path)
        yield from _tails(_EXTENSION.sub("", path))
        if item.is_volume:
            yield from _tails(path.removesuffix(".hdr") + ".img")
        yield from (parent for parent in map(str, Path(path).parents) if parent != ".")
        return
    if key == "scan" and item.image_id:
        yield from (f"i{item.image_id}", item.image_id)
        return
    for part in _EXTENSION.sub("", path).split("/"):
        if part != item.label.casefold():
            yield from reversed([part[: word.end()] for word in re.finditer(r"[^\W_]+", part)])
    yield from (f"{item.subject}_{item.visit}".casefold(), *([item.subject.casefold()] if item.subject else []))


def _match(items: list[Item], table: Table) -> tuple[str, list[list[Row]]]:
    """The most particular key column that matches anything, and each item's rows."""
    keys = [key for key in tables.KEYS if key in table.roles]
    paths = {_plain(item.path) for item in items}
    for key in keys:
        exact, loose = defaultdict(list), defaultdict(list)
        for row in table.rows:
            if value := _plain(table.get(row, key)):
                # A path may start above the data folder. Spreadsheets strip the zeros from the front of an id.
                exact[next((tail for tail in _tails(value) if tail in paths), value)].append(row)
                loose[_unpadded(value)].append(row)
        spellings = [list(_spellings(item, key)) for item in items]
        taken = [next((spelling for spelling in each if spelling in exact), "") for each in spellings]
        for value in set(taken) - {""}:
            loose.pop(_unpadded(value), None)
        matches = [
            exact[value] if value else next(filter(None, map(loose.get, map(_unpadded, each))), [])
            for value, each in zip(taken, spellings, strict=True)
        ]
        if any(matches):
            return key, matches
    return keys[0], matches


def _row_for(item: Item, rows: list[Row], table: Table, key: str, days: dict[str, str]) -> Row | None:
    """Of several rows for one person, the one for the item's visit."""
    if len(rows) > 1 and key == "subject":
        visit = _visit(item.visit)
        same_visit = [row for row in rows if visit and _visit(table.get(row, "visit")) == visit]
        rows = same_visit or [row for row in rows if days.get(table.get(row, "date")) == item.date] or rows
    for other in rows[1:]:
        for role in ("label", "subject"):
            first, second = table.get(rows[0], role), table.get(other, role)
            if names.fold(first) != names.fold(second):
                raise UserError(
                    f"{other.where}: {item.path} has the {role} {second!r} here and {first!r} in {rows[0].where}. "
                    "Give each scan one row, by its path, or give dated diagnoses as data.diagnoses."
                )
    return rows[0] if rows else None


def _visit(text: str) -> str:
    return _unpadded(re.sub(r"^(ses-|mr)", "", text.casefold()))


def _apply(item: Item, row: Row, table: Table, key: str) -> None:
    item.label = label_of(table, row) or item.label
    if subject := table.get(row, "subject"):
        known = names.parse_name(subject)  # OASIS-1's ID names a visit
        item.subject = known["subject"] if known.get("visit") else subject
        item.subject_from = "table"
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
