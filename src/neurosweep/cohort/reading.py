"""What names, folders and tables say about one delivery of files, before any pixel is read."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from neurosweep.cohort.config import DataConfig
from neurosweep.cohort.item import Item, kept
from neurosweep.cohort.labels.assignment import label_from_table
from neurosweep.cohort.labels.opening import find_table, open_table
from neurosweep.cohort.sources.discovery import TABLES, discover
from neurosweep.cohort.sources.folders import read_folders


@dataclass
class Delivery:
    """The items of one folder, and the tables that came with them."""

    items: list[Item]
    tables: list[Path]
    notes: list[str] = field(default_factory=list)
    labelled_by_table: bool = False
    label_problem: str = ""
    """Why the items have no labels though they seem meant to. It matters only where labels are needed."""


def read_delivery(
    folder: Path, files: list[Path], labels: Path | None, config: DataConfig, known: Collection[str] = ()
) -> Delivery:
    """`known` are the classes that are expected."""
    found = Delivery(discover(folder, files), [file for file in files if file.suffix.lower() in TABLES])
    items = kept(found.items)
    found.label_problem = read_folders(items, known, config.class_folder)
    table = open_table(labels, config, found.tables) if labels else find_table(items, found.tables, config, found.notes)
    if table and items:
        label_from_table(items, table, found.notes, config.diagnosis_days, need_dates=bool(config.diagnoses))
        if "label" in table.roles:
            found.labelled_by_table, found.label_problem = True, ""
        elif not found.label_problem and not any(item.label for item in items):
            found.label_problem = (
                f"{table.name} has no column of labels among {', '.join(table.columns)}. "
                "Name it label, diagnosis, group or CDR, or set data.label_column."
            )
    return found
