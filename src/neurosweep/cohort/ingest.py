"""From folders and tables to a manifest."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from neurosweep.cohort import selection
from neurosweep.cohort.config import DataConfig
from neurosweep.cohort.identity.subjects import assign_subjects
from neurosweep.cohort.item import Item, kept
from neurosweep.cohort.labels.assignment import label_by_date
from neurosweep.cohort.labels.opening import open_table
from neurosweep.cohort.manifest import COLUMNS, Cohort, LeftOut
from neurosweep.cohort.matched import match_classes
from neurosweep.cohort.ordering import apply_bins, numeric_problem, ordered_classes
from neurosweep.cohort.reading import Delivery, read_delivery
from neurosweep.cohort.sources.folders import refuse_shared_people
from neurosweep.cohort.sources.unpacking import files_in, is_packed, unpacked
from neurosweep.errors import UserError, closest
from neurosweep.progress import log


def ingest(config: DataConfig, root: Path) -> Cohort:
    """The cohort of a study. Its notes, and each unreadable file, are also logged."""
    return _logged(gather(config, root))


@contextmanager
def open_cohort(path: Path, labels: Path | None = None, config: DataConfig | None = None) -> Iterator[Cohort]:
    """A cohort outside any study. Of `config`, only what does not name the study's own files and columns is used."""
    with unpacked(path) as folder:
        own = (config or DataConfig()).model_dump(
            include={"sequence", "prefer", "merge", "drop", "class_folder", "bins", "order"}
        )
        yield _logged(gather(DataConfig(path=str(folder), labels=labels and str(labels), **own), Path(), strict=False))


def gather(config: DataConfig, root: Path, strict: bool = True, need_labels: bool = True) -> Cohort:
    """`strict` refuses settings that name no class."""
    items: list[Item] = []
    deliveries = []
    for index in range(len(config.sources())):
        deliveries.append(_read_source(config, index, root, {item.label for item in items}))
        items += deliveries[-1].items
    notes = [note for delivery in deliveries for note in delivery.notes]
    if config.diagnoses:
        table = open_table(root / config.diagnoses, DataConfig(), [file for d in deliveries for file in d.tables])
        label_by_date(kept(items), table, config.diagnosis_days)
    from_folders = not config.diagnoses and not any(delivery.labelled_by_table for delivery in deliveries)
    folders = {name for item in items for name in item.path.split("/")[:-1]} | {item.label for item in items}
    if strict and (name := config.class_folder) and name not in folders:
        raise UserError(f"data.class_folder: no folder is named {name!r}. {closest(name, folders)}")
    if not config.diagnoses and (problem := next(filter(None, (d.label_problem for d in deliveries)), "")):
        raise UserError(problem)
    selection.drop_other_images(items, config.sequence)
    if not need_labels and not any(item.label for item in items):
        notes.append("There are no class folders and no table of labels, so no study can be made of these scans yet.")
    else:
        apply_bins(items, config.bins, strict)
        selection.choose_classes(items, config, strict)
    selection.select(items, config.select)
    selection.one_scan_per_visit(items, config.prefer)
    if problem := numeric_problem({item.label for item in kept(items)}, config):
        if need_labels:
            raise UserError(problem)
        notes.append(problem)
    if config.match:
        match_classes(items, config.match)
    summary = assign_subjects(kept(items), config.sequence)
    summary.left_out = [LeftOut(path=item.path, reason=item.left_out) for item in items if item.left_out]
    if not (items := kept(items)):
        unlabelled = any(entry.kind == "no label" for entry in summary.left_out)
        advice = " Put the scans in a folder for each class, or give a label table." * unlabelled
        listed = "".join(f"\n  {entry.path}: {entry.reason}" for entry in summary.left_out[:20])
        raise UserError(f"Every file in {config.path} was left out: {_counted(summary.left_out)}.{advice}{listed}")
    if from_folders and not config.class_folder:
        refuse_shared_people(items)

    summary.classes, summary.ordered = ordered_classes({item.label for item in items}, config, strict)
    named = {item.sequence for item in items} - {None}
    if len(named) > 1:
        notes.append(f"The scans mix sequences: {', '.join(sorted(map(str, named)))}.")
    summary.sequence = config.sequence if not named else named.pop() if len(named) == 1 else None
    summary.notes = notes + summary.notes
    return Cohort(_manifest(items, root), summary)


def _read_source(config: DataConfig, index: int, root: Path, known: Collection[str]) -> Delivery:
    source = config.sources()[index]
    path = root / source.path
    if is_packed(path):
        raise UserError(f"{path} holds its scans in a zip or parquet file, which cannot be used in place.")
    labels = root / source.labels if source.labels else None
    delivery = read_delivery(path if path.is_dir() else path.parent, files_in(path), labels, config, known)
    if not delivery.items:
        raise UserError(f"{path} holds no picture, volume or DICOM series.")
    for item in delivery.items if index else []:
        item.source, item.path = index, f"{Path(source.path).as_posix()}/{item.path}"
    return delivery


def _manifest(items: list[Item], root: Path) -> pd.DataFrame:
    items = sorted(items, key=lambda item: item.path)
    rows = [{name: getattr(item, name) for name in COLUMNS} | {"file": ""} | item.columns for item in items]
    files = [item.file.relative_to(root) if item.file.is_relative_to(root) else item.file for item in items]
    return pd.DataFrame(rows).fillna("").astype(str).assign(file=files)


def _counted(left_out: list[LeftOut]) -> str:
    return ", ".join(f"{kind} ({count:,})" for kind, count in Counter(e.kind for e in left_out).most_common())


def _logged(cohort: Cohort) -> Cohort:
    """Add the findings that `audit` lists in full to the notes, and log them all."""
    summary, label = cohort.summary, dict(cohort.manifest[["path", "label"]].to_numpy())
    notes = [f"Left out: {_counted(summary.left_out)}."] if summary.left_out else []
    if repeated := sum(len(group) - 1 for group in summary.duplicates):
        notes.append(f"Images that repeat another: {repeated:,}. Each counts as the same subject as its twin.")
    if clashes := [found for group in summary.duplicates if len(found := {label[p]: p for p in group}) > 1]:
        example = " and ".join(clashes[0].values())
        notes.append(
            f"{len(clashes):,} images are under more than one label, such as {example}. Remove the wrong ones."
        )
    summary.notes = notes + summary.notes
    for entry in summary.left_out:
        if entry.kind == "unreadable":
            log.warning("%s is %s", entry.path, entry.reason)
    for note in summary.notes:
        log.warning(note)
    return cohort
