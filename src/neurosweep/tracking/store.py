"""Opening a study's MLflow store."""

import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock

from neurosweep.files import STATE, atomic, digest

# MLflow stores absolute artifact paths in these columns.
_LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def database(root: Path) -> Path:
    return root / "mlflow.db"


def tracking_uri(root: Path) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or _uri(database(root))


def is_local(root: Path) -> bool:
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
        (root / STATE).mkdir(exist_ok=True)
        with FileLock(root / STATE / "store.lock"):
            _follow_move(root) if database(root).exists() else _create(root)
    return MlflowClient(tracking_uri(root), tracking_uri(root))


def experiment_id(client: Any, root: Path, name: str) -> str:
    if experiment := client.get_experiment_by_name(name):
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id
    location = (root / "mlruns" / digest(name)).as_uri() if is_local(root) else None
    return client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})


def _uri(file: Path) -> str:
    return f"sqlite:///{quote(str(file))}"


def _create(root: Path) -> None:
    """MLflow migrates a new database in many steps and without a lock, so it is made under another name."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    for leftover in root.glob(f".*.partial.{database(root).name}*"):
        leftover.unlink()
    with atomic(database(root)) as scratch:
        SqlAlchemyStore(_uri(scratch), (root / "mlruns").as_uri()).engine.dispose()


def _follow_move(root: Path) -> None:
    """Point the stored paths at this folder, when the study was moved or copied."""
    new = (root / "mlruns").as_uri()
    with closing(sqlite3.connect(database(root), timeout=20)) as connection, connection:
        (location,) = connection.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 0").fetchone()
        old = location.removesuffix("/0")
        if old != new:
            for table, column in _LOCATIONS.items():
                connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, new))
