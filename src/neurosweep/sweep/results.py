"""`reports/sweep.json`: what a sweep found. Reading it needs nothing heavy."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from neurosweep.caveats import Caveats
from neurosweep.imaging.config import PreprocessConfig
from neurosweep.sweep.grid import Combination
from neurosweep.training.record import Record

Metrics = dict[str, float | None]


class Cell(BaseModel):
    """One combination, fold and seed, with all that made it."""

    key: str
    name: str
    combination: Combination
    preprocess: PreprocessConfig | None = None
    """How its images were made. Only a sweep from before this was recorded has none."""
    part: int | None = None
    """The outer part of nested cross-validation that it is trained for. None is the final model."""
    fold: int
    seed: int
    budget: int = 0
    """The epochs that this sweep granted it."""
    record: Record = Record()

    def refreshed(self, cells: Path, budget: int) -> "Cell":
        return self.model_copy(update={"budget": budget, "record": Record.read(cells / self.key).until(budget)})

    @property
    def status(self) -> str:
        """finished, diverged or failed; cut once it has used its budget without finishing; else open."""
        return "cut" if self.record.state == "open" and self.record.reached(self.budget) else self.record.state

    @property
    def has_forest(self) -> bool:
        return self.combination.train.head == "forest" and self.status == "finished"

    @property
    def kept(self) -> Metrics:
        """The metrics of the epoch whose weights the cell keeps."""
        return self.record.history[self.record.best_epoch - 1].metrics


class Candidate(BaseModel):
    """A row of the leaderboard."""

    name: str
    kind: Literal["combination", "baseline", "ensemble", "covariates"]
    axes: dict[str, Any] = {}
    cells: list[str] = []
    status: str = "finished"
    error: str = ""
    at_chance: bool = False
    tied: bool = False
    """Whether it cannot be told from the best."""
    epochs: int = 0
    seconds: float = 0.0
    parameters: int | None = None
    flops: int | None = None
    validation: Metrics = {}
    """Per scan, as the mean over its folds and seeds."""
    test: Metrics | None = None
    """Only under the paper protocol."""


class Results(Caveats):
    format: Literal[1] = 1
    key: str
    metric: str
    classes: list[str]
    axes: dict[str, list[Any]]
    params: dict[str, Any]
    """The study's settings outside the grid, and the hashes of data and code."""
    cells: list[Cell]
    candidates: list[Candidate] = []
    """Best first. Empty while the sweep runs."""
    winner: str | None = None
    effects: dict[str, Any] | None = None
    parts: "list[Results]" = []
    """Under nested cross-validation, each outer part's own cells, ranking and winner."""

    @property
    def winning_cells(self) -> list[Cell]:
        """Those of the winner, and of each outer part's."""
        return [cell for each in (self, *self.parts) for cell in each.cells_of(each.winner)]

    def with_cells(self, cells: Sequence[Cell]) -> "Results":
        """With each of these cells in its part."""

        def own(results: Results, part: int | None, parts: list[Results]) -> Results:
            return results.model_copy(update={"cells": [cell for cell in cells if cell.part == part], "parts": parts})

        count = max((cell.part + 1 for cell in cells if cell.part is not None), default=0)
        return own(self, None, [own((self.parts or [self] * count)[part], part, []) for part in range(count)])

    @classmethod
    def read(cls, path: Path) -> "Results":
        return cls.model_validate_json(path.read_bytes())

    def cells_of(self, name: str | None) -> list[Cell]:
        keys = {key for candidate in self.candidates if candidate.name == name for key in candidate.cells}
        return [cell for cell in self.cells if cell.key in keys]
