"""Mirroring a sweep and its cells into MLflow. Doing it twice changes nothing."""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from neurosweep.errors import UserError, closest
from neurosweep.files import digest, file_digest, identity
from neurosweep.tracking.store import connect, experiment_id, is_local
from neurosweep.training.record import Epoch

Status = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]
OUTAGES = MlflowException, OSError, SQLAlchemyError, sqlite3.Error
"""What a server that is away, or a full disk, raises."""


@dataclass(frozen=True)
class Run:
    """What one MLflow run should hold."""

    key: str
    name: str
    status: Status
    params: Mapping[str, Any]
    tags: Mapping[str, Any]
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    history: Sequence[Epoch] = ()
    artifacts: Sequence[Path] = ()


class Mirror:
    """Writes a study's sweeps into its MLflow experiment."""

    def __init__(self, root: Path, name: str) -> None:
        self.client, self.study = connect(root), identity(root)
        # A server may also hold other people's live sweeps.
        self.ours = "" if is_local(root) else f" AND tags.study = '{self.study}'"
        self.experiment = experiment_id(self.client, root, name)
        self.known: dict[str, dict[str, tuple[str, dict[str, str]]]] = {}

    def publish(self, sweep: Run, cells: Sequence[Run], data: str) -> dict[str, str]:
        """Bring the sweep's run and one child for each cell up to date. Returns the run id of each key."""
        if sweep.key not in self.known:
            found = self._search(f"tags.sweep = '{sweep.key}'")
            self.known[sweep.key] = {
                run.data.tags["key"]: (run.info.run_id, run.data.tags | {"status": run.info.status}) for run in found
            }
        known = self.known[sweep.key]
        self._update(sweep, known, {"sweep": sweep.key}, data)
        for cell in cells:
            self._update(cell, known, {"sweep": sweep.key, "mlflow.parentRunId": known[sweep.key][0]}, data)
        return {key: run_id for key, (run_id, _) in known.items()}

    def find(self, run: str) -> Any:
        """The run with this id, or else the newest with this name."""
        runs = list(self._search(""))
        if found := [each for each in runs if run in (each.info.run_id, each.info.run_name)]:
            return found[0]
        raise UserError(f"No run has the id or name {run!r}. {closest(run, (each.info.run_name for each in runs))}")

    def close_abandoned(self) -> None:
        """End the runs that this study left running. Call it while none of its sweeps is under way."""
        for run in list(self._search(f"attributes.status = 'RUNNING' AND tags.sweep LIKE '%'{self.ours}")):
            self.client.set_terminated(run.info.run_id, "KILLED")

    def _search(self, query: str) -> Iterator[Any]:
        token = None
        while True:
            page = self.client.search_runs([self.experiment], query, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _update(self, run: Run, known: dict[str, tuple[str, dict[str, str]]], place: dict[str, str], data: str) -> None:
        files = [file_digest(path) for path in run.artifacts if path.is_file()]
        state = digest([run.status, run.tags, run.metrics, len(run.history), files])
        if run.key not in known:
            tags = place | {"key": run.key, "study": self.study, "mlflow.user": "neurosweep"}
            started = _milliseconds(run.history[0].time - run.history[0].seconds) if run.history else None
            known[run.key] = self.client.create_run(self.experiment, started, tags, run.name).info.run_id, {}
        run_id, logged = known[run.key]
        unchanged = logged.get("mirrored", "").endswith(state) and logged["status"] == run.status
        # In the study's own store they are copied each time, which mends a damaged one.
        for path in run.artifacts if not (unchanged and self.ours) else ():
            self.client.log_artifact(run_id, str(path))
        if unchanged:
            return
        first = int(logged.get("mirrored", "0").partition(":")[0])
        now = _milliseconds(time.time())
        metrics = [Metric(name, value, now, 0) for name, value in run.metrics.items() if value is not None]
        metrics += [
            Metric(name, value, _milliseconds(epoch.time), step)
            for step, epoch in enumerate(run.history[first:], first + 1)
            for name, value in epoch.metrics.items()
            if value is not None
        ]
        params = [] if "mirrored" in logged else [Param(name, str(value)) for name, value in run.params.items()]
        labels = [RunTag(name, str(value)) for name, value in {**run.tags, "study": self.study}.items()]
        self.client.log_batch(run_id, metrics, params, labels)
        if "mirrored" not in logged:
            dataset = Dataset("scans", data, "dvc", "{}")
            self.client.log_inputs(run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])])
        if run.status == "RUNNING":
            self.client.update_run(run_id, "RUNNING")
        else:
            self.client.set_terminated(run_id, run.status, _milliseconds(run.history[-1].time) if run.history else now)
        # Last, so that an update which was cut short is made again.
        mirrored = f"{max(first, len(run.history))}:{state}"
        self.client.set_tag(run_id, "mirrored", mirrored)
        known[run.key] = run_id, {"mirrored": mirrored, "status": run.status}


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
