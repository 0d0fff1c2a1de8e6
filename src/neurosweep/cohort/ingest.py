"""From folders and tables to a manifest."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from neurosweep.cohort import labels, selection, sources
from neurosweep.cohort.config import DataConfig
from neurosweep.cohort.diagnoses import label_by_date
from neurosweep.cohort.items import Item, discover
from neurosweep.cohort.manifest import COLUMNS, Cohort
from neurosweep.cohort.subjects import assign_subjects
from neurosweep.errors import UserError

logger = logging.getLogger(__name__)


def ingest(config: DataConfig, root: Path) -> Cohort:
    """The cohort of a study. Its notes, and each unreadable file, are also logged."""
    return _logged(gather(config, root))


@contextmanager
def open_cohort(path: Path, labels: Path | None = None, config: DataConfig | None = None) -> Iterator[Cohort]:
    """A cohort outside any study. Of `config`, only what does not name the study's own files and columns is used."""
    with sources.unpacked(path) as folder:
        own: dict[str, object] = {"added": [], "diagnoses": None, "select": {}, "label_column": None}
        changes = {"path": str(folder), "labels": labels and str(labels), **own}
        yield _logged(gather((config or DataConfig()).model_copy(update=changes), Path(), strict=False))


def gather(config: DataConfig, root: Path, strict: bool = True, need_labels: bool = True) -> Cohort:
    notes: list[str] = []
    items: list[Item] = []
    for index in range(len(config.sources())):
        items += _read_source(config, index, root, {item.label for item in items}, notes)
    if config.diagnoses:
        label_by_date(selection.kept(items), labels.open_table(root / config.diagnoses, None), config.diagnosis_days)
    selection.drop_other_sequences(items, config.sequence)
    selection.drop_side_pictures(items)
    if not need_labels and not any(item.label for item in items):
        notes.append("There are no class folders and no table of labels, so no study can be made of these scans yet.")
    else:
        selection.choose_classes(items, config, strict)
    selection.select(items, config.select)
    selection.one_scan_per_visit(items, config.prefer)
    evidence = assign_subjects(selection.kept(items), config.sequence)

    left_out = [{"path": item.path, "reason": item.left_out} for item in items if item.left_out]
    kinds = Counter(entry["reason"].partition(":")[0] for entry in left_out)
    counted = ", ".join(f"{kind} ({count:,})" for kind, count in kinds.most_common())
    if not (items := selection.kept(items)):
        advice = " Put the scans in a folder for each class, or give a label table." if "no label" in kinds else ""
        listed = "".join(f"\n  {entry['path']}: {entry['reason']}" for entry in left_out[:20])
        raise UserError(f"Every file in {config.path} was left out: {counted}.{advice}{listed}")
    if left_out:
        notes.append(f"Left out: {counted}.")
    named = {item.sequence for item in items} - {None}
    if len(named) > 1:
        notes.append(f"The scans mix sequences: {', '.join(sorted(map(str, named)))}.")
    sequence = config.sequence if not named else named.pop() if len(named) == 1 else None
    summary = evidence | {"notes": notes + evidence["notes"], "left_out": left_out, "sequence": sequence}
    return Cohort(_manifest(items, root), summary)


def _read_source(config: DataConfig, index: int, root: Path, known: set[str], notes: list[str]) -> list[Item]:
    source = config.sources()[index]
    folder = root / source.path
    if sources.is_packed(folder):
        raise UserError(f"{folder} holds its scans in a zip or parquet file, which cannot be used in place.")
    items, table_files = discover(folder)
    if not items:
        raise UserError(f"{folder} holds no picture, NIfTI or Analyze volume, or DICOM series.")
    scans = selection.kept(items)
    labels.label_from_folders(scans, known)
    table = (
        labels.open_table(root / source.labels, config.label_column, table_files)
        if source.labels
        else labels.find_table(scans, table_files, config.label_column, notes)
    )
    if table:
        if "label" not in table.roles and not config.diagnoses and not any(item.label for item in scans):
            raise UserError(
                f"{table.name} has no column of labels among {', '.join(table.columns)}. "
                "Name it label, diagnosis, group or CDR, or set data.label_column."
            )
        labels.label_from_table(scans, table, notes, need_dates=bool(config.diagnoses))
    for item in items if index else []:
        item.source, item.path = index, f"{Path(source.path).as_posix()}/{item.path}"
    return items


def _manifest(items: list[Item], root: Path) -> pd.DataFrame:
    rows = []
    for item in sorted(items, key=lambda item: item.path):
        file = item.file.relative_to(root) if item.file.is_relative_to(root) else item.file
        rows.append({name: getattr(item, name) for name in COLUMNS} | {"file": file.as_posix()} | item.columns)
    return pd.DataFrame(rows).fillna("").astype(str)


def _logged(cohort: Cohort) -> Cohort:
    for entry in cohort.summary["left_out"]:
        if entry["reason"].startswith("unreadable"):
            logger.warning("%s is %s", entry["path"], entry["reason"])
    for note in cohort.summary["notes"]:
        logger.warning(note)
    return cohort
