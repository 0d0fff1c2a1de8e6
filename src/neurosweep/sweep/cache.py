"""Checkpoints and weights are a cache with a bound. Records and logits are small, and stay."""

from collections.abc import Container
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


def trim(cells: Path, gigabytes: float, needed: Container[str]) -> None:
    """Delete the oldest files beyond the bound, apart from those of the cells that are still `needed`."""
    files = [(path.stat(), path) for name in (CHECKPOINT, WEIGHTS, FOREST) for path in cells.glob(f"*/{name}")]
    excess = sum(stat.st_size for stat, _ in files) - gigabytes * 1e9
    for stat, path in sorted(files, key=lambda file: file[0].st_mtime):
        if excess > 0 and path.parent.name not in needed:
            path.unlink()
            excess -= stat.st_size
