"""The life of a stage's process."""

import logging
import os
import threading
import time
from contextlib import chdir, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from neurosweep.errors import UserError
from neurosweep.files import write_text
from neurosweep.pipeline import layout as at
from neurosweep.pipeline import stages
from neurosweep.pipeline.data import Outputs
from neurosweep.pipeline.graph import REVISIONS, sync
from neurosweep.pipeline.study import Study
from neurosweep.pipeline.versioning import DRIVEN

log = logging.getLogger(__name__)


def run_stage(root: Path, name: str, revision: int) -> bool:
    """Run a stage as DVC asks. False means that it failed, and has left the reason for `run`."""
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    study = Study(root)
    try:
        params = study.params
        sync(study.root, params)
        if revision != REVISIONS[name]:
            raise UserError("dvc.yaml was written by another release. It is up to date now, so run this again.")
        try:
            with FileLock(study.root / at.STATE / "stage.lock", timeout=10), chdir(study.root):
                getattr(stages, name)(Outputs(study.root, params))
        except Timeout:
            raise UserError(f"Another stage is running in {study.root}. Wait for it to end.") from None
    except (UserError, OSError) as error:
        if DRIVEN not in os.environ:
            raise
        write_text(study.root / at.ERROR, f"{name}: {error}")
        return False
    return True


def _exit_with_parent(parent: int) -> None:
    """DVC leaves its stage running when it is killed. Every file is written whole, so stopping at once is safe."""
    while os.getppid() == parent:
        time.sleep(0.2)
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
    os._exit(1)
