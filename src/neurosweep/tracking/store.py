"""Opening a study's MLflow store."""

import logging
import os
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock

from neurosweep.files import STATE, atomic, digest, read, state_folder
from neurosweep.progress import log
from neurosweep.tracking.mlflow_internals import create_store, move_artifacts

ARTIFACTS = "mlruns"
_REMEDY = f"It holds the registry's history. Restore it, or move it and {ARTIFACTS} away to start a new registry."


def database(root: Path) -> Path:
    return root / "mlflow.db"


def tracking_uri(root: Path) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or _uri(database(root))


def is_local(root: Path) -> bool:
    """Whether the study uses its own `mlflow.db`, and no server."""
    return tracking_uri(root) == _uri(database(root))


def connect(root: Path) -> Any:
    """An `MlflowClient` for the study at `root`."""
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    from mlflow import MlflowClient

    for name in "mlflow", "alembic":
        logging.getLogger(name).setLevel(logging.CRITICAL)  # They log a traceback for each error that they raise.
    if is_local(root):
        (state := state_folder(root)).mkdir(exist_ok=True)
        with FileLock(state / "store.lock"):
            if not database(root).exists() and not size_of(root / ARTIFACTS):
                _create(root)
            read(database(root), partial(_follow_move, write=state == root / STATE), _REMEDY)
    return MlflowClient(tracking_uri(root), tracking_uri(root))


def experiment_id(client: Any, root: Path, name: str) -> str:
    """The id of the experiment with this name, which is made or restored if need be."""
    if experiment := client.get_experiment_by_name(name):
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id
    location = (root / ARTIFACTS / digest(name)).as_uri() if is_local(root) else None
    return client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})


def _uri(file: Path) -> str:
    return f"sqlite:///{quote(str(file))}"


def size_of(folder: Path) -> int:
    """The bytes in all files below it."""
    return sum(Path(parent, name).stat().st_size for parent, _, names in os.walk(folder) for name in names)


def _create(root: Path) -> None:
    """MLflow migrates a new database in many steps and without a lock, so it is made under another name."""
    if (root / STATE / "published.json").exists():
        log.warning(f"{database(root)} is gone, so a new registry starts, without the earlier versions.")
    for leftover in root.glob(f".*.partial.{database(root).name}*"):
        leftover.unlink()
    with atomic(database(root)) as scratch:
        create_store(_uri(scratch), root / ARTIFACTS)


def _follow_move(file: Path, write: bool) -> None:
    move_artifacts(file.resolve(strict=True), file.with_name(ARTIFACTS), write=write)
