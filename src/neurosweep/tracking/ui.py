"""The MLflow UI on a study's store."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from neurosweep.errors import UserError
from neurosweep.files import STATE, digest
from neurosweep.tracking.store import connect, experiment_id, tracking_uri

LOG = f"{STATE}/ui.log"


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
def server(root: Path, port: int) -> Iterator[None]:
    """Enter once the UI answers; leaving waits until it is interrupted.

    One worker and no job runner: MLflow's defaults start 16 processes, of which some outlive it.
    """
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", tracking_uri(root)]
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise UserError(f"Port {port} is in use. Choose another with --port.") from None
    with (root / LOG).open("wb") as log:
        process = subprocess.Popen([*command, *options], cwd=root, env=environment, stdout=log, stderr=log)
        try:
            while process.poll() is None and not _answers(port):
                time.sleep(0.2)
            if process.returncode is None:
                yield
                process.wait()
            raise UserError(f"The MLflow UI stopped. Its log is {root / LOG}.")
        finally:
            process.terminate()
            process.wait()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
