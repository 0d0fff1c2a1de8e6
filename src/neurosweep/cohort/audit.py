"""What a folder of scans holds, and whether its shipped split leaks."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from neurosweep.cohort.config import DataConfig
from neurosweep.cohort.contact_sheet import draw_sheet
from neurosweep.cohort.ingest import gather
from neurosweep.cohort.sources.unpacking import unpacked

_PER_ROW = 8
_PEOPLE = 2
_CLASSES = 12


@dataclass(frozen=True)
class Audit:
    """What `audit` found."""

    manifest: pd.DataFrame
    """`path`, `label`, `subject`, `scan`, `shipped`, `digest`, `plane`, `order`, and the table's other columns."""
    summary: dict[str, Any]
    """What `neurosweep audit --json` prints."""

    @property
    def leak(self) -> bool:
        return self.summary["leak"]


def audit(
    path: str | PathLike[str],
    labels: str | PathLike[str] | None = None,
    config: DataConfig | None = None,
    sheet: str | PathLike[str] | None = None,
) -> Audit:
    """Read a folder, zip or parquet file as a study would. `sheet` is where to draw the contact sheet, a PNG."""
    with unpacked(Path(path)) as folder:
        changes = {"path": str(folder), "labels": labels and str(labels), "order": "auto"}
        cohort = gather((config or DataConfig()).model_copy(update=changes), Path(), need_labels=False)
        manifest = cohort.manifest
        shipped = manifest[manifest["shipped"] != ""]
        splits = shipped.groupby("subject")["shipped"].nunique()
        crossing = splits.index[splits > 1]
        indexed = manifest.set_index("path")
        twins = [indexed.loc[group] for group in cohort.summary.duplicates]
        if sheet:
            draw_sheet(list(_sheet_rows(manifest, twins)), Path(sheet))

    left_out = cohort.summary.left_out
    summary = _counts(manifest) | cohort.summary.model_dump()
    summary |= {
        "classes": {label: _counts(manifest[manifest["label"] == label]) for label in cohort.summary.classes},
        "planes": {plane: _counts(rows) for plane, rows in manifest.groupby("plane") if plane},
        "shipped": {split: _counts(rows) for split, rows in shipped.groupby("shipped")},
        "crossing_subjects": len(crossing),
        "leak": len(crossing) > 0,
        "exact_duplicates": int(manifest["digest"].duplicated().sum()),
        "near_duplicates": sum(rows["digest"].nunique() - 1 for rows in twins),
        "label_conflicts": [rows["label"].to_dict() for rows in twins if rows["label"].nunique() > 1],
        "unreadable": [entry.model_dump() for entry in left_out if entry.kind == "unreadable"],
        "blank": [entry.path for entry in left_out if entry.kind == "blank"],
        "sheet": sheet and str(sheet),
    }
    return Audit(manifest.drop(columns=["file", "gain", "level", "sketch"]), summary)


def _counts(rows: pd.DataFrame) -> dict[str, int]:
    return {"images": len(rows), "scans": rows["scan"].nunique(), "subjects": rows["subject"].nunique()}


def _sheet_rows(manifest: pd.DataFrame, twins: list[pd.DataFrame]) -> Iterator[tuple[str, list[tuple[Path, str]]]]:
    """For each class: one image each of several subjects, then single subjects, where a wrong link would show."""

    def tiles(rows: pd.DataFrame) -> list[tuple[Path, str]]:
        return [(Path(file), split) for file, split in rows[["file", "shipped"]].head(_PER_ROW).to_numpy()]

    for label, rows in list(manifest.groupby("label"))[:_CLASSES]:
        rows = rows.sort_values("digest")
        yield f"{label or 'No label'}: different subjects", tiles(rows.drop_duplicates("subject"))
        for subject, own in [pair for pair in rows.groupby("subject") if len(pair[1]) > 1][:_PEOPLE]:
            # Taken from each shipped split in turn, so that a leak is in view.
            turn = own.groupby("shipped").cumcount().sort_values(kind="stable").index[:_PER_ROW]
            yield f"{label or 'No label'}: subject {subject}", tiles(own.loc[turn].sort_values("path"))
    for rows in sorted(twins, key=lambda rows: -rows["label"].nunique())[:_PEOPLE]:
        yield f"Duplicates under {', '.join(sorted(set(rows['label'])))}: {rows.index[0]}", tiles(rows)
