"""Checkpoints and weights are a cache with a bound. Records and logits are small, and stay."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from safetensors import safe_open

from neurosweep.sweep.results import Cell
from neurosweep.training.record import CHECKPOINT, FOREST, WEIGHTS


def has_weights(cells: Path, cell: Cell) -> bool:
    """Whether the stored weights are those of the epoch that this cell's record keeps."""
    folder = cells / cell.key
    if not (folder / WEIGHTS).exists() or (cell.has_forest and not (folder / FOREST).exists()):
        return False
    with safe_open(folder / WEIGHTS, "numpy") as stored:
        return stored.metadata()["epoch"] == str(cell.record.best_epoch)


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
    worth = wanted()
    for stat, path in sorted(files, key=lambda file: (worth.get(file[1].parent.name, 0), file[0].st_mtime)):
        if excess > 0 and worth.get(path.parent.name) != math.inf:
            path.unlink(missing_ok=True)
            excess -= stat.st_size
