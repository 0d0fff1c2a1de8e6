"""Packs of cells as Ray Tune trials."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from neurosweep.sweep.config import ResourcesConfig
from neurosweep.sweep.memory import PROCESS_BYTES
from neurosweep.sweep.trial import Work, run_trial
from neurosweep.training.record import Record

GPU_PACK = 8


def deal(count: int, gpus: int, most: int | None) -> list[list[int]]:
    """Deal cells into packs of nearly equal size, whose number is a multiple of the GPUs'."""
    devices = max(gpus, 1)
    packs = min(count, math.ceil(count / (devices * (most or (GPU_PACK if gpus else 1)))) * devices)
    return [list(range(first, count, packs)) for first in range(packs)]


def request(nodes: Sequence[dict[str, float]], threads: int, need: int) -> dict[str, float]:
    """What one pack asks of Ray. It is never more than some node has, since Ray would wait for ever."""
    node = max(nodes, key=lambda node: (node.get("GPU", 0) > 0, node.get("CPU", 0)))
    gpu = min(node.get("GPU", 0), 1)
    wanted = {"cpu": threads, "memory": PROCESS_BYTES + (0 if gpu else need)}
    has = {"cpu": node.get("CPU", threads), "memory": node.get("memory", 0)}
    return {name: int(min(amount, has[name])) for name, amount in wanted.items()} | {"gpu": gpu}


def tune_packs(
    work: Work,
    resources: ResourcesConfig,
    nodes: Sequence[dict[str, float]],
    scratch: str,
    heard: Callable[[str, Record], None],
    ended: Callable[[list[str]], None],
) -> list[Exception]:
    """One Tune run. `heard` gets the records that workers report, and `ended` the keys of each pack that ends well.

    Returns the errors of the others.
    """
    from ray import tune

    class Listener(tune.Callback):
        def on_trial_result(self, result: dict[str, Any], **_: Any) -> None:
            if "cell" in result:
                heard(result["cell"], Record.model_validate_json(result["record"]))

        def on_trial_complete(self, trial: Any, **_: Any) -> None:
            with suppress(OSError):  # Tune would swallow it and wait for the trial. The caller looks again afterwards.
                ended([work.jobs[index].folder.name for index in trial.config["cells"]])

        def __reduce__(self) -> Any:
            """Tune pickles its callbacks in order to resume a run, which is never done here."""
            return tune.Callback, ()

    packs = deal(len(work.jobs), int(sum(node.get("GPU", 0) for node in nodes)), resources.pack)
    wanted = request(nodes, resources.threads, max(work.needs) * len(packs[0]))
    return (
        tune.Tuner(
            tune.with_resources(tune.with_parameters(run_trial, work=work, threads=wanted["cpu"]), wanted),
            param_space={"cells": tune.grid_search(packs)},
            tune_config=tune.TuneConfig(reuse_actors=True),
            run_config=tune.RunConfig(storage_path=scratch, verbose=0, callbacks=[Listener()]),
        )
        .fit()
        .errors
    )
