"""The places where neurosweep reaches into MLflow, for want of a public call."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from neurosweep.errors import UserError

_LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def create_store(uri: str, artifacts: Path) -> None:
    """A client would keep the new database open, and root its artifacts in the working directory."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    SqlAlchemyStore(uri, artifacts.as_uri()).engine.dispose()


def move_artifacts(database: Path, artifacts: Path, *, write: bool) -> None:
    """MLflow stores absolute artifact paths and cannot change them, so a study that was moved needs SQL."""
    with closing(sqlite3.connect(database, timeout=20)) as connection, connection:
        (location,) = connection.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 0").fetchone()
        old, new = location.removesuffix("/0"), artifacts.as_uri()
        for table, column in _LOCATIONS.items() if write and old != new else ():
            connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, new))


def parse_invocation(body: bytes, content_type: str) -> tuple[int, Any]:
    """The HTTP status of a request to `/invocations`, and its data or else the reason, as MLflow's own server reads it.

    A stand-in receives the data, since MLflow replaces a model's errors with one that names no cause.
    """
    from mlflow.exceptions import MlflowException
    from mlflow.models import Model
    from mlflow.pyfunc import scoring_server

    from neurosweep.tracking.packaging import SIGNATURE

    logging.getLogger(scoring_server.__name__).disabled = True  # Its warnings quote the payload.
    received: list[Any] = [None]
    model = SimpleNamespace(
        metadata=Model(signature=SIGNATURE), predict=lambda data, params=None: received.append(data)
    )
    try:
        response = scoring_server.invocations(body, content_type, model, SIGNATURE.inputs)
    except MlflowException as error:
        raise UserError(error.message[:500]) from None
    return response.status, received[-1] if response.status == 200 else response.response
