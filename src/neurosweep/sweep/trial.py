"""What a worker does with a pack."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

from neurosweep.sweep.memory import fitting
from neurosweep.sweep.storage import Storage
from neurosweep.training.job import Job
from neurosweep.training.record import CHECKPOINT, Record


@dataclass(frozen=True)
class Work:
    """Its paths are the driver's."""

    jobs: Sequence[Job]
    needs: Sequence[int]
    """The bytes that each job takes."""
    images: Path
    code: Path
    """Where users' own modules are: the study's folder, or an archive of them."""
    storage: Storage | None

    def locate(self, file: Path) -> Path:
        if not self.storage and not file.exists():
            raise FileNotFoundError(f"A node does not see {file}. Share the study's folder, or set resources.storage.")
        return self.storage.fetch(file) if self.storage else file


def run_trial(config: dict[str, Any], work: Work, threads: int) -> dict[str, int]:
    """Ray Tune's trainable: train the pack's cells, as many at once as fit in memory."""
    os.environ["OMP_NUM_THREADS"] = str(threads)
    import ray
    import torch
    from threadpoolctl import threadpool_limits

    from neurosweep.training.pack import train_pack, tune_process
    from neurosweep.training.rows import load_images

    torch.set_num_threads(threads)
    threadpool_limits(threads)
    tune_process()
    if (code := str(work.locate(work.code))) not in sys.path:
        sys.path.insert(0, code)
    device = torch.device("cuda", 0) if ray.get_gpu_ids() and torch.cuda.is_available() else torch.device("cpu")
    images = load_images(work.locate(work.images), device)
    torch.cuda.empty_cache()
    free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available
    cells = config["cells"]
    for group in fitting([work.needs[index] for index in cells], free):
        with _here(work, [work.jobs[cells[index]] for index in group]) as (pack, keep):
            try:
                train_pack(pack, images, keep)
            except (OSError, MemoryError, torch.OutOfMemoryError):
                raise  # The machine's fault, so the cell stays open.
            except Exception as error:
                if len(pack) == 1:
                    failure = {"state": "failed", "error": f"{type(error).__name__}: {error}"}
                    _report(pack[0], Record.read(pack[0].folder).model_copy(update=failure))
                # A CUDA error poisons the process, and Tune replaces the worker of a trial that raises.
                if len(pack) > 1 or device.type == "cuda":
                    raise
    return {"cells": len(cells)}


@contextmanager
def _here(work: Work, jobs: Sequence[Job]) -> Iterator[tuple[list[Job], Callable[[Job], None]]]:
    """The jobs with this node's paths, and what to call after each has saved an epoch."""
    pack = [job.with_weights(work.locate(Path(job.model.weights))) if job.model.weights else job for job in jobs]
    if not (storage := work.storage):
        yield pack, lambda job: None
        return
    pushed: dict[Path, int] = {}

    def checkpointed(job: Job) -> int:
        return (job.folder / CHECKPOINT).stat().st_mtime_ns if (job.folder / CHECKPOINT).exists() else 0

    def keep(job: Job) -> None:
        record = Record.read(job.folder)
        if record.reached(job.budget) or checkpointed(job) != pushed[job.folder]:
            storage.push(job.folder)
            pushed[job.folder] = checkpointed(job)
            _report(job, record)

    with tempfile.TemporaryDirectory(dir=storage.node_folder()) as scratch:
        pack = [replace(job, folder=Path(scratch, job.folder.name)) for job in pack]
        for job in pack:
            storage.pull(job.folder)
            pushed[job.folder] = checkpointed(job)
        yield pack, keep


def _report(job: Job, record: Record) -> None:
    from ray import tune

    tune.report({"cell": job.folder.name, "record": record.model_dump_json()})
