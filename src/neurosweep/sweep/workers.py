"""Getting cells trained, whatever happens to the workers."""

import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from neurosweep.errors import UserError
from neurosweep.files import identity
from neurosweep.sweep.cache import has_weights, heal
from neurosweep.sweep.cells import SweepInputs
from neurosweep.sweep.cluster import cluster, live_nodes, on_every_node
from neurosweep.sweep.config import ResourcesConfig
from neurosweep.sweep.memory import cell_bytes
from neurosweep.sweep.packs import tune_packs
from neurosweep.sweep.results import Cell
from neurosweep.sweep.storage import Storage, write_zip
from neurosweep.sweep.trial import Work
from neurosweep.training.record import RECORD, Record

ATTEMPTS = 3


class Workers(ExitStack):
    """Trains cells. Ray starts when the first of them needs it, and stops on leaving the context."""

    def __init__(self, inputs: SweepInputs, resources: ResourcesConfig) -> None:
        super().__init__()
        self.inputs, self.resources, self.study = inputs, resources, identity(inputs.root)
        self.storage = Storage(resources.storage, self.study) if resources.storage else None
        # What folders do not say: progress on other nodes, and failures, which the next sweep is to try again.
        self.reported: dict[str, Record] = {}
        if self.storage:
            self.push(self._clear_storage)

    def refresh(self, cell: Cell) -> Cell:
        """The cell as it stands now."""
        record = self.reported.get(cell.key) or Record.read(self.inputs.folder / cell.key)
        return cell.model_copy(update={"record": record.until(cell.budget)})

    def train(
        self, cells: Sequence[Cell], on_pack_done: Callable[[list[Cell]], None] = lambda cells: None
    ) -> list[Cell]:
        """The cells, each at its budget. What a pack's error or a lost worker leaves open is rerun singly.

        `on_pack_done` sees all the cells whenever a pack has ended.
        """
        latest = {cell.key: cell for cell in cells}
        for key in latest:
            heal(self.inputs.folder / key)

        def collect(keys: list[str]) -> None:
            if self.storage:
                self.storage.collect(self.inputs.folder / key for key in keys)
            for key in keys:
                if key in self.reported and self.reported[key].state != "failed":
                    del self.reported[key]
                latest[key] = self.refresh(latest[key])
            on_pack_done(list(latest.values()))

        resources = self.resources
        errors: list[Exception] = []
        attempts: Counter[tuple[str, int]] = Counter()
        while True:
            collect(list(latest))
            for cell in (cell for cell in list(latest.values()) if cell.status == "open"):
                # Counted by epoch, so a cell that gets further each time may lose any number of workers.
                attempts[place := (cell.key, len(cell.record.history))] += 1
                if attempts[place] > ATTEMPTS:
                    latest[cell.key] = self._give_up(cell, errors)
            if not (missing := [cell for cell in latest.values() if cell.status == "open"]):
                return list(latest.values())
            work, scratch = self._work(missing), str(self._scratch)
            errors = tune_packs(work, resources, self._nodes, scratch, self.reported.__setitem__, collect)
            resources = resources.model_copy(update={"pack": 1})

    def restore(self, cells: Sequence[Cell]) -> list[Cell]:
        """The cells with their weights on disk, trained again where the cache has dropped them."""
        for cell in cells:
            if not has_weights(self.inputs.folder, cell):
                (self.inputs.folder / cell.key / RECORD).unlink(missing_ok=True)
        restored = self.train(cells)
        if broken := next((cell for cell in restored if cell.status in ("failed", "diverged")), None):
            raise UserError(f"{broken.name} {broken.status} when it was trained again. {broken.record.error}")
        return restored

    @cached_property
    def _scratch(self) -> Path:
        scratch = self.enter_context(cluster(self.resources, self.study))
        if storage := self.storage:
            self.callback(on_every_node, lambda: shutil.rmtree(storage.node_folder()))
        return scratch

    @cached_property
    def _nodes(self) -> list[dict[str, float]]:
        """As at the start. A sweep that loses its GPUs waits for others, and does not crawl on with CPUs."""
        return list(live_nodes().values())

    @cached_property
    def _modules(self) -> Path:
        """An archive, which Python can import from, of the modules and packages in the study's folder."""
        root, archive = self.inputs.root, self._scratch / "modules.zip"
        packages = (file for marker in root.glob("*/__init__.py") for file in marker.parent.rglob("*.py"))
        write_zip(archive, root, [*root.glob("*.py"), *packages])
        return archive

    def _work(self, cells: Sequence[Cell]) -> Work:
        inputs = self.inputs
        jobs = [replace(inputs.job(cell), checkpoint_seconds=self.resources.checkpoint_seconds) for cell in cells]
        jobs = [job.with_weights(inputs.root / job.model.weights) if job.model.weights else job for job in jobs]
        size = np.load(inputs.images, mmap_mode="r").shape[1:]
        needs = [cell_bytes(job.model, job.classes, size, job.train.batch) for job in jobs]
        if not self.storage:
            return Work(jobs, needs, inputs.images, inputs.root, None)
        for file in inputs.images, self._modules, *(Path(job.model.weights) for job in jobs if job.model.weights):
            self.storage.share(file)
        for job in jobs:
            if job.folder.exists():
                self.storage.push(job.folder)
        return Work(jobs, needs, inputs.images, self._modules, self.storage)

    def _give_up(self, cell: Cell, errors: list[Exception]) -> Cell:
        causes = [getattr(error, "cause", None) for error in errors]
        if fault := next((cause for cause in causes if isinstance(cause, OSError)), None):
            raise UserError(
                f"{cell.name} could not be trained, so there is no winner: {fault}\n"
                "Finished work is kept, and `neurosweep run` carries on from it."
            )
        error = f"Its worker died or ran out of memory {ATTEMPTS} times at this epoch."
        self.reported[cell.key] = cell.record.model_copy(update={"state": "failed", "error": error})
        return self.refresh(cell)

    def _clear_storage(self, error: type[BaseException] | None, *_: Any) -> None:
        """After an error the storage may hold work that the next sweep will collect."""
        if self.storage and not error:
            self.storage.clear()
