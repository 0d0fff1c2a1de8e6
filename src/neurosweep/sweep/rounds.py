"""A sweep as rounds of Tune runs, each training only what its cells' folders lack."""

import math
from collections import ChainMap
from collections.abc import Sequence

from neurosweep.sweep.cache import trim
from neurosweep.sweep.cells import SweepInputs
from neurosweep.sweep.config import SweepConfig
from neurosweep.sweep.grid import Combination, baselines
from neurosweep.sweep.ranking import by_name, candidate, ranked
from neurosweep.sweep.results import Cell
from neurosweep.sweep.workers import Workers


class Rounds:
    """`cells` always holds every cell with the budget granted so far, so another thread can follow the sweep."""

    def __init__(self, combinations: Sequence[Combination], config: SweepConfig, inputs: SweepInputs) -> None:
        self.config, self.inputs = config, inputs
        self.names = [combination.name for combination in combinations]
        cells = [cell for combination in combinations for cell in inputs.cells(combination, config.seeds)]
        longest = max(combination.train.length for combination in combinations)
        self.budgets = [*(epochs for epochs in config.rounds if epochs < longest), longest]
        # A study whose grid holds the baseline's settings has those cells already.
        baseline = [
            cell
            for each in baselines(combinations, inputs.leaky) * config.baseline
            for cell in inputs.cells(each, config.seeds[:1])
        ]
        self.cells = {cell.key: cell for cell in baseline + cells}
        self.first_round: list[Cell] = []

    def expected_epochs(self) -> int:
        count, done, total = len(self.names), 0, 0
        lengths = [cell.combination.train.length for cell in self.cells.values() if cell.combination.name in self.names]
        for budget in self.budgets:
            total += round(count / len(self.names) * sum(max(0, min(budget, length) - done) for length in lengths))
            count, done = math.ceil(count * self.config.keep), budget
        return total + len(self.cells) - len(lengths)

    def run(self, workers: Workers) -> list[Cell]:
        def on_pack_done(cells: list[Cell]) -> None:
            trim(
                self.inputs.folder,
                workers.resources.cache_gb,
                lambda: ChainMap(*map(self._eviction_order, _by_part(cells))),
            )

        alive = set(self.cells)
        for budget in self.budgets:
            chosen = [cell.model_copy(update={"budget": budget}) for key, cell in self.cells.items() if key in alive]
            self.cells |= {cell.key: cell for cell in chosen}
            chosen = workers.train(chosen, on_pack_done)
            self.cells |= {cell.key: cell for cell in chosen}
            self.first_round = self.first_round or chosen
            parts = _by_part([cell for cell in chosen if cell.combination.name in self.names])
            alive = {key for cells in parts for key in self._survivors(cells)}
        return list(self.cells.values())

    def _eviction_order(self, cells: list[Cell]) -> dict[str, float]:
        """Priority of each cell's cached files; the lowest is evicted first. The leader and those in training stay."""
        groups = by_name(cells).values()
        training = [group for group in groups if any(cell.status == "open" for cell in group)]
        done = (candidate(group) for group in groups if all(cell.status != "open" for cell in group))
        rows = ranked(done, self.config.metric, by_budget=False)
        priority = {key: 1 / place if place else math.inf for place, row in enumerate(rows) for key in row.cells}
        return priority | {cell.key: math.inf for group in training for cell in group}

    def _survivors(self, cells: list[Cell]) -> list[str]:
        groups = by_name(cells).values()
        rows = [row for row in ranked(map(candidate, groups), self.config.metric, by_budget=False) if row.validation]
        count = math.ceil(len(groups) * self.config.keep)
        # Networks can sit at chance for epochs. Until enough have started to learn, a cut would be a lottery.
        started = sum(not row.at_chance for row in rows)
        return [key for row in (rows[:count] if started >= count else rows) for key in row.cells]


def _by_part(cells: Sequence[Cell]) -> list[list[Cell]]:
    """No part's scores may decide anything in another."""
    return [[cell for cell in cells if cell.part == part] for part in {cell.part for cell in cells}]
