"""Opening the label table that was given, or finding the one that came with the data."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from neurosweep.cohort.config import DataConfig
from neurosweep.cohort.item import Item, folded
from neurosweep.cohort.labels import tables
from neurosweep.cohort.labels.matching import match
from neurosweep.cohort.labels.tables import Row, Table
from neurosweep.cohort.sources import known, nacc, names
from neurosweep.errors import UserError, closest


def open_table(path: Path, config: DataConfig, beside: Collection[Path] = ()) -> Table:
    """A table with its source's conventions resolved, and the columns that `config` chooses."""
    label, key = (name and tables.column_name(name) for name in (config.label_column, config.key_column))
    needed = {label or "", key or "", *map(tables.column_name, config.select), *nacc.COLUMNS}
    table = known.standardise(tables.read_table(path, needed=needed, key=key), beside)
    for column in filter(None, (label, key)):
        if column not in table.columns:
            raise UserError(f"{table.name} has no column {column!r}. {closest(column, table.columns)}")
    if key:
        role = table.keys.get(key, "subject")
        table = replace(table, keys={key: role}, roles=table.roles | {role: key})
    return replace(table, roles=table.roles | {"label": label}) if label else table


def find_table(items: list[Item], files: list[Path], config: DataConfig, notes: list[str]) -> Table | None:
    """The table with labels and the most rows for the items. Class folders give way only to one with a row for each."""
    classes = {item.label for item in items} - {""}
    found: list[tuple[Table, dict[int, list[Row]]]] = []
    for file in files:
        if file.suffix.lower() == ".txt" or file.name.endswith(("_sessions.tsv", "_scans.tsv")):
            continue
        try:
            table = open_table(file, config, files)
        except UserError as error:
            notes.append(f"A table in the data was passed over. {error}")
            continue
        if not (rows := {index: rows for index, rows in enumerate(match(items, table).rows) if rows}):
            notes.append(f"{table.name} was passed over, since none of its rows matches a scan.")
            continue
        pairs = {(folded(items[i].label), folded(label)) for i, own in rows.items() if (label := table.label(own[0]))}
        agrees = all(folder == label for folder, label in pairs)
        if len(classes) < 2 or (len(rows) == len(items) and (agrees or "subject" in table.roles)):
            found.append((table, rows))
        elif len(pairs) > len(dict(pairs)) and not any(map(names.is_diagnosis, classes)):
            raise UserError(
                f"The classes could be the folders {' / '.join(sorted(classes))}, or the labels of {table.name}, "
                "which cut across them. Give the table as the labels, or move it out of the data."
            )
        else:
            notes.append(f"{table.name} was passed over for the class folders. To use it, give it as the labels.")
    if not found:
        return None
    # With dated diagnoses given apart, the label table is there for the ids, ages and visits.
    best, rows = max(found, key=lambda pair: (pair[0].clinical != bool(config.diagnoses), len(pair[1])))
    if not config.diagnoses:
        best, rows = max(found, key=lambda pair: ("label" in pair[0].roles, len(pair[1])))
        _refuse_other_labels(items, best, rows, found)
    notes.append(f"{best.name}, found in the data, is taken as the label table.")
    return best


def _refuse_other_labels(
    items: list[Item], best: Table, rows: dict[int, list[Row]], found: list[tuple[Table, dict[int, list[Row]]]]
) -> None:
    for table, others in found:
        for index in sorted(rows.keys() & others.keys()):
            ours, theirs = ({t.label(row) for row in own[index]} - {""} for t, own in ((best, rows), (table, others)))
            if ours and theirs and set(map(folded, ours)) != set(map(folded, theirs)):
                raise UserError(
                    f"{items[index].path} is {' or '.join(sorted(ours))} in {best.name}, but "
                    f"{' or '.join(sorted(theirs))} in {table.name}. Give the one to use as the labels or diagnoses."
                )
