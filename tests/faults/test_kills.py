import os
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from neurosweep.files import identity
from neurosweep.runner.graph import sync
from neurosweep.runner.leftovers import DRIVEN
from neurosweep.sweep.cluster import cluster, live_nodes
from neurosweep.sweep.config import ResourcesConfig
from neurosweep.tracking.store import connect
from neurosweep.workspace.params_file import change_params

SWEEP = "neurosweep", "run", "sweep"


def running(root):
    with closing(sqlite3.connect(root / "mlflow.db", timeout=60)) as store:
        return store.execute("SELECT count(*) FROM runs WHERE status = 'RUNNING'").fetchone()[0]


def leftovers(root):
    return [*Path("/tmp").glob(f"ns{identity(root)[:8]}*"), *root.rglob(".*.partial.*")]


def test_a_sweep_killed_three_times_ends_like_one_left_alone(moved, start, cli, left_alone):
    root = moved.root
    changes = {"train.optimizer": "sabotage:steady", "model.pooling": "max", "sweep.rounds": []}
    change_params(root / "params.yaml", changes | {"resources.checkpoint_seconds": 0})

    (root / "hold").write_text("30")
    run = start(root, *SWEEP)
    run.held()
    assert "Another run is under way" in cli("run", "-C", root, status=1).stderr
    run.until(lambda: running(root))
    assert all(DRIVEN in process.environ() for process in run.alive()), "Else a killed stage would leave them behind."
    os.killpg(run.process.pid, signal.SIGINT)
    assert run.ended() == 130
    assert "Interrupted" in run.log.read_text()
    assert (running(root), leftovers(root)) == (0, [])

    (root / "hold").write_text("55")
    run = start(root, *SWEEP, SHELL="/bin/sh")
    run.held()
    run.process.kill()
    assert run.ended() == -signal.SIGKILL
    assert leftovers(root)
    (root / ".dvc/tmp/rwlock").write_text('{"write": {')
    (root / "data/.0123abcd.partial.images.npy").touch()

    (root / "hold").write_text("80")
    run = start(root, *SWEEP)
    worker = run.held()
    with cluster(ResourcesConfig(cores=1), "another"):
        assert [node["CPU"] for node in live_nodes().values()] == [1]
    assert worker.is_running()
    worker.kill()
    assert run.ended() == 0
    assert (running(root), leftovers(root)) == (0, [])

    results, inputs = moved.results(), moved.outputs().sweep_inputs()
    (cell,) = (cell for cell in results.cells if cell.combination.train.optimizer == "sabotage:steady")
    assert [epoch.metrics for epoch in cell.record.history] == left_alone(inputs.job(cell), inputs.images)
    steps = [int(step) for step in (root / "steps").read_text().split()]
    assert 0 < len(steps) - max(steps) <= 3 * max(steps) // 8, "Each kill costs at most the epoch under way."

    client = connect(root)
    runs = client.search_runs([client.get_experiment_by_name("tiny").experiment_id], f"tags.sweep = '{results.key}'")
    by_key = {run.data.tags["key"]: run.info for run in runs}
    assert sorted(run.data.tags["key"] for run in runs) == sorted([results.key, *(c.key for c in results.cells)])
    assert {info.status for info in by_key.values()} == {"FINISHED"}
    assert sorted(metric.step for metric in client.get_metric_history(by_key[cell.key].run_id, "val.auc")) == [
        *range(1, 9)
    ]
    assert all(Path(root, "mlruns").as_uri() in info.artifact_uri for info in by_key.values())
    assert {path.name for path in root.parent.iterdir()} == {root.name, "run.log"}
    assert list((root / "mlruns").glob(f"*/{by_key[results.key].run_id}/artifacts/checks.json"))


@pytest.fixture
def stuck(moved):
    """The folder of a study whose preprocessing waits for a child process."""
    (moved.root / "mlflow.db").unlink()
    (moved.root / "stuck.py").write_text(
        "import os\ndef step(image):\n    os.system('sleep 3600 & echo held by $! > hold; wait')\n"
    )
    (moved.root / "hold").touch()
    change_params(moved.root / "params.yaml", {"preprocess.steps": ["stuck:step"]})
    sync(moved.root, moved.params)
    return moved.root


@pytest.mark.parametrize(
    ("victim", "sent", "status"),
    [("run", signal.SIGINT, 130), ("run", signal.SIGTERM, 130), ("stage", signal.SIGKILL, 1)],
)
def test_no_process_outlives_an_interrupted_stage(stuck, start, victim, sent, status):
    run = start(stuck, "neurosweep", "run", "preprocess", LOKY_MAX_CPU_COUNT="1", SHELL="/bin/bash")
    run.held()
    (run.process if victim == "run" else run.started[0]).send_signal(sent)
    assert run.ended() == status
    assert "`neurosweep run` carries on" in run.log.read_text()


def test_a_stage_ends_with_a_killed_dvc(stuck, start):
    run = start(stuck, "dvc", "repro", "preprocess", LOKY_MAX_CPU_COUNT="1", SHELL="/bin/sh")
    run.held()
    run.process.kill()
    assert run.ended() == -signal.SIGKILL
