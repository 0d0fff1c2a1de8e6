import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from neurosweep.tracking.runs import Mirror
from neurosweep.training.record import WEIGHTS, Record
from neurosweep.workspace.params_file import change_params

pytestmark = pytest.mark.skipif(not os.environ.get("NEUROSWEEP_FULL"), reason="NEUROSWEEP_FULL is not set")
RATES = [0.001, 0.002, 0.003, 0.004]


def test_a_sweep_on_a_cluster_outlasts_a_lost_node_and_an_absent_database(
    study, postgres, s3, mlflow_server, nodes, start, tmp_path
):
    import torch
    from pyarrow import fs

    from neurosweep.training.pack import train_pack
    from neurosweep.training.rows import load_images

    root, log = study.root, tmp_path / "run.log"
    shutil.copy(Path(__file__).with_name("witness.py"), root)
    (earlier,) = study.results().cells_of("max adam")
    shutil.copy(root / ".neurosweep/cells" / earlier.key / WEIGHTS, root / "start.safetensors")
    shutil.rmtree(root / ".neurosweep/cells")
    grid = {"model.pooling": "max", "model.weights": "start.safetensors", "train.optimizer": "witness:adam"}
    rest = {"train.rate": RATES, "train.epochs": 4, "sweep.baseline": False}
    change_params(root / "params.yaml", grid | rest | {"resources": {"storage": s3.uri, "checkpoint_seconds": 0}})
    mirror = Mirror(root, "tiny")
    theirs = mirror.client.create_run(mirror.experiment, tags={"sweep": "other", "study": "other"}).info.run_id
    (lost,) = nodes.worker_nodes

    def statuses():
        runs = mirror.client.search_runs([mirror.experiment])
        return [run.info.status for run in runs if run.info.run_id != theirs]

    postgres.down()
    run = start(["neurosweep", "run", "-C", root], log)
    run.until(lambda: "MLflow cannot be reached" in log.read_text())
    run.until(lambda: all((tmp_path / node.node_id).exists() for node in (nodes.head_node, lost)))
    postgres.up()
    run.until(lambda: statuses() == ["RUNNING"] * 5)
    assert not (root / ".neurosweep/cells").exists(), "Workers write only to the storage."
    before = pd.read_json(tmp_path / "steps", lines=True)
    nodes.remove_node(lost, allow_graceful=False)
    (tmp_path / "go").touch()
    assert run.wait(900) == 0, log.read_text()

    assert before.groupby("node")["rate"].nunique().tolist() == [2, 2]
    assert {len(gpus) for gpus in before["gpus"]} == {1}
    steps = pd.read_json(tmp_path / "steps", lines=True)
    assert (steps["step"] == 1).sum() == len(RATES), "No cell began a second time."
    assert not steps["mlflow"].any(), "Only the driver writes to MLflow."
    assert steps["code"].str.endswith(".zip/witness.py").all()
    assert len(re.findall(r"GET /bucket/sweeps/\S+\.npy", s3.log.read_text())) == 2
    assert len(re.findall(r"GET /bucket/sweeps/\S+\.safetensors", s3.log.read_text())) == 2
    assert not s3.files.get_file_info(fs.FileSelector("bucket/sweeps"))
    assert not list(Path(os.environ["TMPDIR"]).glob(f"neurosweep-*-{nodes.head_node.node_id[:8]}"))

    assert statuses() == ["FINISHED"] * 5
    assert mirror.client.get_run(theirs).info.status == "RUNNING"
    assert study.model("challenger").card.name == study.results().winner

    inputs, moved = study.outputs().sweep_inputs(), before.loc[before["node"] == lost.node_id, "rate"].round(3).iloc[0]
    (cell,) = (cell for cell in study.results().cells if cell.combination.train.rate == moved)
    job = inputs.job(cell).with_weights(root / "start.safetensors")
    job = replace(job, train=job.train.model_copy(update={"optimizer": "adam"}), folder=tmp_path / "alone")
    train_pack([job], load_images(inputs.images, torch.device("cpu")))
    assert [epoch.metrics["val.loss"] for epoch in cell.record.history] == pytest.approx(
        [epoch.metrics["val.loss"] for epoch in Record.read(job.folder).history], rel=1e-3
    )
