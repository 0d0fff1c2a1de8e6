"""Running one stage in the process that DVC starts for it."""

import importlib
import os
import sys
import threading
import time
from contextlib import chdir, redirect_stdout, suppress
from pathlib import Path

import psutil

from neurosweep.errors import UserError
from neurosweep.files import write_text
from neurosweep.runner import leftovers
from neurosweep.runner.graph import sync
from neurosweep.workspace import paths
from neurosweep.workspace.outputs import Outputs
from neurosweep.workspace.params_file import read_params
from neurosweep.workspace.stamps import REVISIONS


def run_stage(root: Path, name: str, revision: int) -> bool:
    """Run a stage as DVC asks. False means that it failed, and has left the reason for `run`."""
    if not (by_run := leftovers.DRIVEN in os.environ):
        os.environ[leftovers.DRIVEN] = leftovers.mark(_dvc().pid)
    threading.Thread(target=_exit_with_driver, daemon=True).start()
    try:
        params = read_params(root / paths.PARAMS)
        sync(root, params)
        if revision != REVISIONS[name]:
            raise UserError("dvc.yaml was written by another release. It is up to date now, so run this again.")
        # Ray prints its notices on standard output, which `run --json` needs for itself.
        with leftovers.alone(root), chdir(root), redirect_stdout(sys.stderr):
            importlib.import_module(f"neurosweep.stages.{name}").run(Outputs(root, params))
    except (UserError, OSError) as error:
        if not by_run:
            raise
        write_text(root / paths.ERROR, f"{name}: {error}")
        return False
    return True


def _exit_with_driver() -> None:
    """DVC leaves its stage running when it is killed."""
    with suppress(psutil.NoSuchProcess):
        driver = psutil.Process(int(os.environ[leftovers.DRIVEN].partition(":")[0]))
        while driver.is_running() and driver.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    # This ends all our threads at once, so that none starts a process while the others are being killed.
    os.execv(sys.executable, [sys.executable, "-P", "-m", leftovers.__name__])


def _dvc() -> psutil.Process:
    parent = psutil.Process(os.getppid() or os.getpid())
    # Some shells stay between DVC and its command.
    return (parent.parent() or parent) if parent.name() == Path(os.environ.get("SHELL", "sh")).name else parent
