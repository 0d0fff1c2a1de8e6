"""`neurosweep run`: check what can be known beforehand, reproduce the stages, and bring MLflow up to date."""

import subprocess
import sys
from pathlib import Path

from neurosweep.errors import UserError, closest
from neurosweep.files import digest, file_digest, write_text
from neurosweep.runner import graph, versioning
from neurosweep.workspace import paths
from neurosweep.workspace.freshness import is_published
from neurosweep.workspace.params import Params
from neurosweep.workspace.stamps import modules


def run(root: Path, params: Params, stage: str | None) -> list[str]:
    """Reproduce what is out of date, up to `stage` if one is named. Returns the stages that changed."""
    known = graph.sync(root, params)
    if stage and stage not in known:
        raise UserError(f"There is no stage {stage!r}. {closest(stage, known)} The stages: {', '.join(known)}.")
    if trains := stage in (None, "sweep", "evaluate", "register"):
        _check_models(root, params)
    try:
        changed = versioning.reproduce(root, stage)
    except (KeyboardInterrupt, versioning.Killed):
        from neurosweep.promotion.mirroring import close_abandoned

        close_abandoned(root, params.tracking.name)
        raise
    if trains and not is_published(root, params.tracking.name):
        from neurosweep.promotion.mirroring import publish
        from neurosweep.workspace.outputs import Outputs

        publish(Outputs(root, params), model=stage in (None, "register"))
    return changed


def _check_models(root: Path, params: Params) -> None:
    """Once for each grid of networks, and in a process of its own, which imports the user's modules as they are now."""
    code = modules(root, (name for each in params.combinations for name in each.model.callables()))
    stamp = digest([params.model, params.preprocess.size, [file_digest(root / file) for file in code]])
    if not (marker := root / paths.CHECKED).exists() or marker.read_text() != stamp:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "neurosweep", "check-models"], cwd=root, stderr=subprocess.PIPE
        )
        if done.returncode:
            raise UserError(done.stderr.decode().strip().removeprefix("Error: "))
        write_text(marker, stamp)
