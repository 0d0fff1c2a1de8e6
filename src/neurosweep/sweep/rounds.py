"""A sweep as rounds of Tune runs, each training only what its cells' folders lack."""

import logging
import math
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from neurosweep.errors import UserError
from neurosweep.sweep.cache import has_weights, trim
from neurosweep.sweep.cells import Bench
from neurosweep.sweep.cluster import cluster
from neurosweep.sweep.config import ResourcesConfig, SweepConfig
from neurosweep.sweep.grid import BASELINE, Combination
from neurosweep.sweep.packs import tune_packs
from neurosweep.sweep.ranking import candidate, ranked
from neurosweep.sweep.results import Cell

log = logging.getLogger(__name__)
ATTEMPTS = 4


class Workers(ExitStack):
    """Trains cells. Ray starts when the first of them needs it, and stops on leaving the context."""

    def __init__(self, bench: Bench, resources: ResourcesConfig) -> None:
        super().__init__()
        self.bench, self.resources = bench, resources

    @cached_property
    def _scratch(self) -> Path:
        return self.enter_context(cluster(self.resources))

    def train(self, cells: Sequence[Cell]) -> list[Cell]:
        """The cells, each at its budget. What a pack's error or a lost worker leaves open is rerun singly."""
        resources, errors = self.resources, []
        for attempt in range(ATTEMPTS + 1):
            cells = [cell.refreshed(self.bench.folder, cell.budget) for cell in cells]
            if not (missing := [cell for cell in cells if cell.status == "open"]):
                return cells
            if attempt < ATTEMPTS:
                errors = tune_packs([self.bench.job(c) for c in missing], self.bench.images, resources, self._scratch)
                resources = resources.model_copy(update={"pack": 1})
        raise UserError(
            f"{len(missing)} cells could not be trained, so there is no winner. Finished work is kept, and "
            f"`neurosweep run` carries on from it. The last error: {''.join(errors[-1:])}"
        )

    def restore(self, cells: Sequence[Cell]) -> list[Cell]:
        """The cells with their weights on disk, trained again where the cache has dropped them."""
        for cell in cells:
            if not has_weights(self.bench.folder, cell):
                shutil.rmtree(self.bench.folder / cell.key, ignore_errors=True)
        return self.train(cells)


class Rounds:
    """`cells` always holds every cell with the budget granted so far, so another thread can follow the sweep."""

    def __init__(self, combinations: Sequence[Combination], config: SweepConfig, bench: Bench) -> None:
        self.config, self.bench = config, bench
        self.names = [combination.name for combination in combinations]
        cells = [cell for combination in combinations for cell in bench.cells(combination, config.seeds)]
        longest = max(combination.train.length for combination in combinations)
        self.budgets = [*(epochs for epochs in config.rounds if epochs < longest), longest]
        # A study whose grid holds the baseline's settings has those cells already.
        baseline = bench.cells(BASELINE, config.seeds[:1]) if config.baseline else []
        self.cells = {cell.key: cell for cell in baseline + cells}
        self.first_round: list[Cell] = []

    def expected_epochs(self) -> int:
        count, done, total = len(self.names), 0, 0
        lengths = [cell.combination.train.length for cell in self.cells.values() if cell.combination != BASELINE]
        for budget in self.budgets:
            total += round(count / len(self.names) * sum(max(0, min(budget, length) - done) for length in lengths))
            count, done = math.ceil(count * self.config.keep), budget
        return total + len(self.cells) - len(lengths)

    def run(self, workers: Workers) -> list[Cell]:
        alive = [*self.names, BASELINE.name]
        for budget in self.budgets:
            chosen = [
                c.model_copy(update={"budget": budget}) for c in self.cells.values() if c.combination.name in alive
            ]
            self.cells |= {cell.key: cell for cell in chosen}
            chosen = workers.train(chosen)
            self.cells |= {cell.key: cell for cell in chosen}
            self.first_round = self.first_round or chosen
            alive = self._survivors([cell for cell in chosen if cell.combination.name in self.names])
            trim(self.bench.folder, workers.resources.cache_gb, {c.key for c in chosen if c.combination.name in alive})
        return list(self.cells.values())

    def _survivors(self, cells: list[Cell]) -> list[str]:
        names = dict.fromkeys(cell.combination.name for cell in cells)
        rows = [candidate([cell for cell in cells if cell.combination.name == name]) for name in names]
        rows = [row for row in ranked(rows, self.config.metric, by_budget=False) if row.validation]
        count = math.ceil(len(names) * self.config.keep)
        # Networks can sit at chance for epochs. Until enough have started to learn, a cut would be a lottery.
        started = sum(not row.at_chance for row in rows)
        return [row.name for row in (rows[:count] if started >= count else rows)]
