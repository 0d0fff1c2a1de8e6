"""Ending a stage's processes, and removing what a killed one left. Files are written whole, so a kill is safe."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from neurosweep.errors import UserError
from neurosweep.files import identity
from neurosweep.pipeline import layout as at
from neurosweep.sweep.cluster import clear_scratch

DRIVEN = "NEUROSWEEP_DRIVEN"
"""Names the `run` that started a process, beginning with its process id. All that a stage starts inherits it."""


@contextmanager
def alone(root: Path) -> Iterator[None]:
    """Keep other stages out, after waiting for one whose `run` was killed a moment ago, and clear up first."""
    try:
        held = FileLock(root / at.STATE / "stage.lock").acquire(timeout=10)
    except Timeout:
        raise UserError(f"Another stage is running in {root}. Wait for it to end.") from None
    with held:
        clear_scratch(identity(root))
        for folder in "data", "reports", at.CELLS, f"{at.CELLS}/*", at.VOLUMES:
            for file in root.glob(f"{folder}/.*.partial.*"):
                file.unlink(missing_ok=True)
        yield


def kill_started(processes: list[psutil.Process]) -> None:
    """Kill these, and any that carry our `DRIVEN`: the children of a killed stage are no longer our descendants."""
    while processes := [*processes, *_driven()]:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                processes += process.children()
                process.kill()
        processes = []


def _driven() -> list[psutil.Process]:
    if not (run := os.environ.get(DRIVEN)):
        return []
    found = psutil.process_iter(["environ"], ad_value={})
    return [each for each in found if each.info["environ"].get(DRIVEN) == run and each.pid != os.getpid()]
