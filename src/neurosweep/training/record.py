"""What a cell's folder says about it. Reading it needs neither torch nor pandas."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from neurosweep.files import read_or_set_aside, write_text

RECORD = "record.json"
CHECKPOINT = "checkpoint.pt"
WEIGHTS = "weights.safetensors"
FOREST = "forest.skops"


class Epoch(BaseModel):
    """One entry of a cell's history."""

    phase: int
    """0 for the main training, then the depth of blockwise fine-tuning; -1 for fitting a head."""
    best: bool
    """Whether the weights that the cell keeps were replaced in this epoch."""
    time: float
    seconds: float
    metrics: dict[str, float | None]


class Record(BaseModel):
    """A cell's `record.json`: its state and its history."""

    format: Literal[1] = 1
    state: Literal["open", "finished", "diverged", "failed"] = "open"
    error: str = ""
    chance_loss: float = 0.0
    """The training loss of a network that ignores the image."""
    history: list[Epoch] = []

    @classmethod
    def read(cls, folder: Path) -> "Record":
        return read_or_set_aside(folder / RECORD, lambda path: cls.model_validate_json(path.read_bytes())) or cls()

    def write(self, folder: Path) -> None:
        write_text(folder / RECORD, self.model_dump_json())

    def reached(self, budget: int) -> bool:
        return self.state != "open" or len(self.history) >= budget

    def until(self, budget: int) -> "Record":
        """The record as it stood after `budget` epochs, so that earlier sweeps cannot change how a round ranks it."""
        broke_later = self.state in ("diverged", "failed") and len(self.history) == budget
        if len(self.history) <= budget and not broke_later:
            return self
        return Record(chance_loss=self.chance_loss, history=self.history[:budget])

    @property
    def best_epoch(self) -> int:
        """Counted from 1; 0 while there is none."""
        return max((number for number, epoch in enumerate(self.history, 1) if epoch.best), default=0)

    @property
    def at_chance(self) -> bool:
        losses = [epoch.metrics.get("train.loss") for epoch in self.history]
        return bool(losses) and all(loss is not None and loss > 0.98 * self.chance_loss for loss in losses)


def logits_file(folder: Path, epoch: int) -> Path:
    """Holds an array per scored role, for each epoch that was the best so far."""
    return folder / f"logits-{epoch}.npz"
