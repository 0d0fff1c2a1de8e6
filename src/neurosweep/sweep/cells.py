"""Cells: their keys, their jobs, and the predictions that they stored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from neurosweep.evaluation.predictions import Predictions, concatenate, log_softmax
from neurosweep.files import digest, read
from neurosweep.imaging.config import PreprocessConfig
from neurosweep.models.runtime import seen_by
from neurosweep.sweep.grid import Combination
from neurosweep.sweep.results import Cell
from neurosweep.training.job import Job, predictions
from neurosweep.training.record import logits_file

PlanKey = tuple[str, int | None, int]
# The settings of format 1. Any other enters a key only when it is changed, so that a new one keeps the cache.
_ALWAYS_IN_KEY = {
    "model": "architecture initializer pooling dropout width channels pretrained weights standardize",
    "train": "optimizer rate batch epochs momentum weight_decay clip schedule plateau_factor plateau_patience patience "
    "freeze blockwise blockwise_epochs head penalty trees",
    "augment": "enabled rotation zoom shift shear flip_horizontal flip_vertical brightness",
    "balance": "method smote_k enn_k other_subjects seed",
}


@dataclass(frozen=True)
class SweepInputs:
    """What all cells of a sweep share."""

    images: Path
    preprocess: PreprocessConfig
    """How the images were made."""
    plans: dict[PlanKey, pd.DataFrame]
    """By balancer's name, outer part and fold."""
    classes: list[str]
    metric: str
    leaky: bool
    folder: Path
    """Holds a folder for each cell, named by its key."""
    stamp: Callable[[Combination], object]
    """Names the images and the code that a combination trains with."""
    root: Path = Path()
    """The study's folder, which holds users' own modules and weights."""
    marks: Mapping[int | None, set[str]] = field(default_factory=dict)
    """For each outer part, those of the images outside its test."""

    def inherited(self, combination: Combination) -> set[str]:
        """The marks of the images that a combination's starting weights have seen."""
        weights = combination.model.weights
        return read(self.root / weights, seen_by, "Check model.weights.") if weights else set()

    @cached_property
    def _seen(self) -> dict[tuple[int | None, str | None], str]:
        """Jobs share these strings, so that each is sent to a worker once."""
        return {}

    @cached_property
    def _visible(self) -> dict[PlanKey, pd.DataFrame]:
        """Test rows reach a worker only under the paper protocol, which scores every cell on them."""
        return {key: plan if self.leaky else plan[plan["role"] != "test"] for key, plan in self.plans.items()}

    @cached_property
    def _plan_digests(self) -> dict[PlanKey, str]:
        return {key: digest(pd.util.hash_pandas_object(plan, index=False).tolist()) for key, plan in self.plans.items()}

    def cells(self, combination: Combination, seeds: Sequence[int]) -> list[Cell]:
        plan, stamp = combination.balance.name, self.stamp(combination)
        places = [(part, fold) for name, part, fold in self.plans if name == plan]
        folds = {fold for _, fold in places}
        inert = combination.inert()
        settings = {
            f"{section}.{key}": value
            for section, always in _ALWAYS_IN_KEY.items()
            for key, value in getattr(combination, section)
            if f"{section}.{key}" not in inert
            and (key in always.split() or value != type(getattr(combination, section)).model_fields[key].default)
        }
        return [
            Cell(
                key=digest([settings, self._plan_digests[plan, part, fold], fold, seed, self.metric, stamp]),
                name=f"part {part}: " * (part is not None)
                + combination.name
                + f" fold {fold}" * (len(folds) > 1)
                + f" seed {seed}" * (len(seeds) > 1),
                part=part,
                combination=combination,
                preprocess=self.preprocess,
                fold=fold,
                seed=seed,
            )
            for part, fold in places
            for seed in seeds
        ]

    def rows(self, cell: Cell, role: str) -> pd.DataFrame:
        plan = self.plans[cell.combination.balance.name, cell.part, cell.fold]
        return plan[plan["role"] == role]

    def job(self, cell: Cell) -> Job:
        of = cell.combination
        plan = self._visible[of.balance.name, cell.part, cell.fold]
        # From the key: if cells shared their draws, one lucky start would pass for an effect of its initializer.
        seed, folder = int(cell.key[:8], 16), self.folder / cell.key
        if (origin := (cell.part, of.model.weights)) not in self._seen:
            self._seen[origin] = " ".join(sorted(self.marks.get(cell.part, set()) | self.inherited(of)))
        job = Job(of.model, of.train, of.augment, plan, len(self.classes), self.metric, seed, cell.budget, folder)
        return replace(job, seen=self._seen[origin])

    def predictions(self, cells: Sequence[Cell], role: str = "validation") -> Predictions:
        """Per slice, the average of cells that share a fold."""
        logits = [np.load(logits_file(self.folder / cell.key, cell.record.best_epoch))[role] for cell in cells]
        return predictions(np.mean([log_softmax(each) for each in logits], axis=0), self.rows(cells[0], role))

    def by_fold(self, cells: Sequence[Cell]) -> list[Predictions]:
        folds = sorted({cell.fold for cell in cells})
        return [self.predictions([cell for cell in cells if cell.fold == fold]) for fold in folds]

    def out_of_fold(self, cells: Sequence[Cell]) -> Predictions:
        return concatenate(self.by_fold(cells))
