"""Checkpoints and weights are a cache with a bound. Records and logits are small, and stay."""

import math
import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from neurosweep.files import read_or_set_aside
from neurosweep.models.runtime import weights_metadata
from neurosweep.sweep.results import Cell
from neurosweep.training.record import CHECKPOINT, FOREST, RECORD, WEIGHTS, Record, logits_file


def has_weights(cells: Path, cell: Cell) -> bool:
    """Whether the stored weights are those of the epoch that this cell's record keeps."""
    folder = cells / cell.key
    stored = read_or_set_aside(folder / WEIGHTS, weights_metadata) or {}
    return stored.get("epoch") == str(cell.record.best_epoch) and (not cell.has_forest or _is_whole(folder / FOREST))


def heal(folder: Path) -> None:
    """Set a cell's damaged checkpoint aside. Without its stored predictions, the cell starts again."""
    _is_whole(folder / CHECKPOINT)
    epochs = [number for number, epoch in enumerate(Record.read(folder).history, 1) if epoch.best]
    if not all(_is_whole(logits_file(folder, number)) for number in epochs):
        for name in CHECKPOINT, RECORD:
            (folder / name).unlink(missing_ok=True)


def _is_whole(archive: Path) -> bool:
    """Checkpoints, logits and forests are all zip files."""
    return bool(read_or_set_aside(archive, lambda path: list(zipfile.Path(path).iterdir())))


def trim(cells: Path, gigabytes: float, wanted: Callable[[], Mapping[str, float]]) -> None:
    """Delete files beyond the bound: the oldest of the cells that are not `wanted`, then those wanted least.

    A cell that is wanted infinitely keeps its files.
    """
    files = []
    for path in (path for name in (CHECKPOINT, WEIGHTS, FOREST) for path in cells.glob(f"*/{name}")):
        with suppress(FileNotFoundError):  # A cell that finishes removes its checkpoint.
            files.append((path.stat(), path))
    if (excess := sum(stat.st_size for stat, _ in files) - gigabytes * 1e9) <= 0:
        return
    priority = wanted()
    for stat, path in sorted(files, key=lambda file: (priority.get(file[1].parent.name, 0), file[0].st_mtime)):
        if excess > 0 and priority.get(path.parent.name) != math.inf:
            path.unlink(missing_ok=True)
            excess -= stat.st_size
