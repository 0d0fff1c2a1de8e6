"""The `audit` command."""

import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import typer

from neurosweep.cli.options import Json, Labels
from neurosweep.cli.output import print_json, print_table

_SHOWN = 5
_SOURCES = {"table": "the label table", "names": "file names and headers"}
_DAMAGED = ("unreadable", "blank")


def audit(
    path: Annotated[Path, typer.Argument(help="A folder of scans, a zip or a parquet file.")],
    labels: Labels = None,
    diagnoses: Annotated[Path | None, typer.Option(metavar="TABLE", help="Diagnoses by subject and date.")] = None,
    label_column: Annotated[str | None, typer.Option(metavar="NAME", help="The table's column of labels.")] = None,
    key_column: Annotated[str | None, typer.Option(metavar="NAME", help="The table's column of ids.")] = None,
    class_folder: Annotated[str | None, typer.Option(metavar="NAME", help="The name of one class folder.")] = None,
    sequence: Annotated[str, typer.Option(metavar="NAME", help="The sequence to take from each visit.")] = "T1",
    manifest: Annotated[
        Path | None, typer.Option(metavar="OUT.csv", help="Write each path, label and subject.")
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="The contact sheet; by default in a temporary folder.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Count classes, subjects and duplicates. Exit with 1 when a subject is on both sides of the shipped split."""
    from neurosweep.cohort.audit import audit as run_audit
    from neurosweep.cohort.config import DataConfig, known_sequence
    from neurosweep.errors import UserError
    from neurosweep.frames import write_csv

    config = DataConfig(
        diagnoses=str(diagnoses) if diagnoses else None,
        label_column=label_column,
        key_column=key_column,
        class_folder=class_folder,
        sequence=known_sequence(sequence),
    )
    if manifest and manifest.resolve() in [table.resolve() for table in (labels, diagnoses) if table]:
        raise UserError(f"--manifest would overwrite the table {manifest}. Choose another name.")
    found = run_audit(path, labels, config, sheet or Path(tempfile.mkdtemp(prefix="neurosweep-"), "audit.png"))
    if manifest:
        write_csv(found.manifest, manifest)
    if as_json:
        print_json(found.summary)
    else:
        _print(found.summary)
    raise typer.Exit(int(found.leak))


def _print(summary: dict[str, Any]) -> None:
    """The counts, then each finding once, the worst first."""
    counts = ("images", "scans", "subjects")
    rows = [
        *((f"'{name}'" if name else "(no label)", row) for name, row in summary["classes"].items()),
        ("all", summary),
    ]
    print_table(["class", *counts], ([name, *(f"{row[key]:,}" for key in counts)] for name, row in rows))
    print()
    notes, conflicts = list(summary["notes"]), [list(paths) for paths in summary["label_conflicts"]]
    if summary["leak"]:
        print(_verdict(summary))
    if not summary["subject_level"]:
        print(notes.pop())
    _list("Under two labels", [", ".join(paths) for paths in conflicts])
    kinds = defaultdict(list)
    for entry in summary["left_out"]:
        kind, _, detail = entry["reason"].partition(": ")
        kinds[kind].append(f"{entry['path']}: {detail}" if detail else entry["path"])
    for kind in sorted(kinds, key=lambda kind: (kind not in _DAMAGED, -len(kinds[kind]))):
        _list(f"Left out, {kind}", kinds[kind], whole=kind in _DAMAGED)
    _list("Duplicated", [", ".join(paths) for paths in summary["duplicates"] if paths not in conflicts])
    for note in notes:
        print(note)
    if summary["subjects_from"] != "pixels":  # Or else a note has said so.
        print(f"Subjects come from {_SOURCES[summary['subjects_from']]}.")
    if summary["planes"]:
        print("Planes: " + ", ".join(f"{name} ({row['images']:,})" for name, row in summary["planes"].items()) + ".")
    if not summary["leak"]:
        print(_verdict(summary))
    print(f"Contact sheet: {summary['sheet']}")


def _list(title: str, lines: list[str], whole: bool = False) -> None:
    shown = lines if whole else lines[:_SHOWN]
    if lines:
        print(f"{title} ({len(lines):,}):", *shown, sep="\n  ")
    if len(shown) < len(lines):
        print(f"  and {len(lines) - len(shown):,} more, which --json lists")


def _verdict(summary: dict[str, Any]) -> str:
    if summary["leak"]:
        return (
            f"LEAK: {summary['crossing_subjects']:,} of {summary['subjects']:,} subjects cross the shipped split "
            f"({', '.join(summary['shipped'])}). A score on it will not hold on new patients. "
            "A study made with `neurosweep init` splits by subject."
        )
    if len(summary["shipped"]) < 2:
        return "The data comes with no split."
    if summary["subject_level"]:
        return "No subject crosses the shipped split."
    return "No subject was seen to cross the shipped split, but the evidence is too weak to rule it out."
