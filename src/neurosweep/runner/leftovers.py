"""Ending a stage's processes, and removing what a killed one left. Files are written whole, so a kill is safe."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from neurosweep.errors import UserError
from neurosweep.files import identity
from neurosweep.sweep.cluster import clear_scratch
from neurosweep.workspace import paths

DRIVEN = "NEUROSWEEP_DRIVEN"
"""Names the `run` or `dvc` that started a process. All that a stage starts inherits it."""


@contextmanager
def alone(root: Path) -> Iterator[None]:
    """Keep other stages out, after waiting for one whose `run` was killed a moment ago, and clear up first."""
    try:
        held = FileLock(root / paths.STATE / "stage.lock").acquire(timeout=10)
    except Timeout:
        raise UserError(f"Another stage is running in {root}. Wait for it to end.") from None
    with held:
        clear_scratch(identity(root))
        for folder in "data", "reports", paths.CELLS, f"{paths.CELLS}/*", paths.VOLUMES:
            for file in root.glob(f"{folder}/.*.partial.*"):
                file.unlink(missing_ok=True)
        yield


def mark(driver: int) -> str:
    """A value for `DRIVEN`."""
    return f"{driver}:{uuid.uuid4().hex}"


def kill_started() -> None:
    """Kill all others that carry our `DRIVEN`. The children of a killed stage are nobody's descendants any more."""
    while found := [
        process
        for process in psutil.process_iter(["environ"], ad_value={})
        if process.info["environ"].get(DRIVEN) == os.environ[DRIVEN] and process.pid != os.getpid()
    ]:
        for process in found:
            with suppress(psutil.NoSuchProcess):
                process.kill()


if __name__ == "__main__":
    kill_started()
    raise SystemExit(1)
