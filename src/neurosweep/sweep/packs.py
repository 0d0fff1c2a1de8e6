"""Packs of cells as Ray Tune trials."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neurosweep.sweep.config import ResourcesConfig
from neurosweep.training.job import Job
from neurosweep.training.record import Record

GPU_PACK = 8


def deal(count: int, gpus: int, most: int | None) -> list[list[int]]:
    """Deal cells into packs of nearly equal size, whose number is a multiple of the GPUs'."""
    devices = max(gpus, 1)
    packs = min(count, math.ceil(count / (devices * (most or (GPU_PACK if gpus else 1)))) * devices)
    return [list(range(first, count, packs)) for first in range(packs)]


def tune_packs(jobs: Sequence[Job], images: Path, resources: ResourcesConfig, scratch: Path) -> list[str]:
    """One Tune run over the jobs. Returns the errors of the trials that did not end well."""
    import ray
    from ray import tune

    available = ray.cluster_resources()
    gpus = int(available.get("GPU", 0))
    threads = min(resources.threads, int(available["CPU"]))
    trainable = tune.with_parameters(_trial, jobs=jobs, images=images, threads=threads)
    results = tune.Tuner(
        tune.with_resources(trainable, {"cpu": threads, "gpu": min(gpus, 1)}),
        param_space={"cells": tune.grid_search(deal(len(jobs), gpus, resources.pack))},
        tune_config=tune.TuneConfig(reuse_actors=True),
        run_config=tune.RunConfig(storage_path=str(scratch / "tune"), verbose=0),
    ).fit()
    return [str(error).strip().splitlines()[-1] for error in results.errors]


def _trial(config: dict[str, Any], jobs: Sequence[Job], images: Path, threads: int) -> dict[str, int]:
    import torch

    from neurosweep.training.pack import train_pack, tune_process
    from neurosweep.training.rows import load_images

    torch.set_num_threads(threads)
    tune_process()
    device = torch.device("cuda", 0) if torch.cuda.is_available() else torch.device("cpu")
    pack = [jobs[index] for index in config["cells"]]
    try:
        train_pack(pack, load_images(images, device))
    except (OSError, MemoryError):
        raise  # The machine's fault, so the cell stays open.
    except Exception as error:
        if len(pack) == 1:
            record = Record.read(pack[0].folder)
            record.state, record.error = "failed", f"{type(error).__name__}: {error}"
            record.write(pack[0].folder)
        # A CUDA error poisons the process, and Tune replaces the worker of a trial that raises.
        if len(pack) > 1 or device.type == "cuda":
            raise
    return {"epochs": sum(len(Record.read(job.folder).history) for job in pack)}
