"""The MLflow UI on a study's store."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from neurosweep.files import digest
from neurosweep.tracking.store import connect, experiment_id, tracking_uri

LOG = ".neurosweep/ui.log"


def runs_page(root: Path, name: str, params: Sequence[str], metrics: Sequence[str]) -> str:
    """The part of the address that opens on the runs table, with the cells unfolded and these columns shown.

    A plain link to an experiment opens on an empty page of LLM traces.
    """
    client = connect(root)
    experiment = experiment_id(client, root, name)
    sweeps = client.search_runs([experiment], "params.`sweep.metric` LIKE '%'", max_results=1)
    view = {
        "selectedColumns": [*(f"metrics.`{key}`" for key in metrics), *(f"params.`{key}`" for key in params)],
        "runsExpanded": {run.info.run_id: True for run in sweeps},
        "orderByKey": "metrics.`rank`",
        "orderByAsc": True,
    }
    client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{digest(view)}", json.dumps(view))
    return f"/#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey={digest(view)}"


@contextmanager
def server(root: Path, port: int) -> Iterator["subprocess.Popen[bytes]"]:
    """One worker and no job runner: MLflow's defaults start 16 processes, of which some outlive it."""
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", tracking_uri(root)]
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with (root / LOG).open("wb") as log:
        process = subprocess.Popen([*command, *options], cwd=root, env=environment, stdout=log, stderr=log)
        try:
            yield process
        finally:
            process.terminate()
            process.wait()
